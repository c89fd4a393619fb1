"""The points that a library call measures: as they are given, with nothing scaled or filled."""

import logging
import os
from numbers import Number
from typing import Any

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.errors import InputError
from idsam.data.array_likes import as_array, checked, is_frame
from idsam.data.dataset import ReadOptions
from idsam.data.tables.kinds import ID_NAME, INDEX_NAME
from idsam.data.tables.table import is_table

log = logging.getLogger(__name__)


def as_rows(x: Any) -> Rows:
    """`x` as an (n, ...) array of real numbers. Lazy, sparse and mapped rows stay unread.

    A path is opened as `idsam estimate` opens it, but nothing is scaled or filled.
    """
    if isinstance(x, str | os.PathLike):
        return _from_path(x)
    if is_frame(x):
        return checked(_from_frame(x))
    if np.ma.is_masked(x):
        raise _missing_value(np.ma.getmaskarray(x))
    return as_array(x)


def _from_path(path: str | os.PathLike[str]) -> Rows:
    # The readers are slow to import.
    from idsam.data.preprocessing.columns import Columns
    from idsam.data.readers import sources

    examples = sources.read(path, ReadOptions(with_labels=False)).train.examples
    if not is_table(examples):
        return checked(examples)
    columns = Columns.fit(examples, np.arange(len(examples)), "none")
    for name in columns.numbers or ():
        is_missing = np.isnan(examples.columns[name].numbers.values)
        if is_missing.any() or any(name in found["columns"] for found in columns.fill_values):
            where = f", first in {examples.place(int(is_missing.argmax()))}" * bool(
                is_missing.any()
            )
            raise InputError(
                f"{path} lacks values in the column {name!r}{where}. Fill them in, or use "
                "`idsam estimate`, which does."
            )
    return checked(columns.features(examples, examples.source, np.float64).rows)


def _from_frame(frame: Any) -> np.ndarray:
    if not hasattr(frame, "iloc"):
        frame = frame.to_pandas()
    if (is_missing := frame.isna().to_numpy(bool)).any():
        raise _missing_value(is_missing)
    for position, name in enumerate(frame.columns):
        is_named = (
            name == "index" or ID_NAME.fullmatch(str(name)) or INDEX_NAME.fullmatch(str(name))
        )
        if is_named and frame.iloc[:, position].is_unique:
            log.warning("The column %r is measured too, though it may be an identifier", name)
    array = np.asarray(frame)
    if array.dtype.kind in "buif":
        return array
    for name, column in frame.items():
        values = column.infer_objects()
        if values.dtype.kind not in "buif" and not all(isinstance(v, Number) for v in values):
            raise InputError(
                f"The column {name!r} is of type {column.dtype}, and the data must be real "
                "numbers. Drop the column, or code it with pandas.get_dummies."
            )
    return frame.to_numpy(np.float64)


def _missing_value(is_missing: np.ndarray) -> InputError:
    row = is_missing.reshape(len(is_missing), -1).any(axis=1).argmax()
    return InputError(f"Row {row} holds a NaN or a missing value. Remove the row or fill it in.")
