"""The points that a library call measures: as they are given, with nothing scaled or filled."""

import os
from numbers import Number
from typing import Any

import numpy as np

from idsam.common.arrays import Rows, take
from idsam.common.errors import InputError
from idsam.data.array_likes import as_array, checked, is_frame
from idsam.data.dataset import ReadOptions
from idsam.data.tables.names import ID_NAME, INDEX_NAME
from idsam.data.tables.table import is_table


def as_rows(x: Any) -> Rows:
    """`x` as an (n, ...) array of real numbers. Lazy, sparse and mapped rows stay unread.

    A path is opened as `idsam estimate` opens it, but nothing is scaled or filled.
    """
    if isinstance(x, str | os.PathLike):
        return _from_path(x)
    return as_array(_from_frame(x) if is_frame(x) else x)


def _from_path(path: str | os.PathLike[str]) -> Rows:
    # The readers are slow to import.
    from idsam.data.preprocessing.columns import Columns
    from idsam.data.readers import sources

    examples = sources.read(path, ReadOptions(with_labels=False)).train.examples
    if not is_table(examples):
        return checked(examples)
    every_row = np.arange(len(examples))
    columns = Columns.fit(examples, every_row, "none", mark_missing=True)
    rows = columns.features(examples, examples.source, np.float64).rows
    if columns.marked:
        first_mark = len(columns.fill)
        place = examples.place(int(take(rows, every_row)[:, first_mark].argmax()))
        raise InputError(
            f"{path} lacks values in the column {columns.feature_columns[first_mark]!r}, first in "
            f"{place}. Fill them in, or use `idsam estimate`, which does."
        )
    return checked(rows)


def _from_frame(frame: Any) -> np.ndarray:
    frame = frame if hasattr(frame, "iloc") else frame.to_pandas()
    if len(rows := np.flatnonzero(frame.isna().any(axis=1))):
        raise InputError(f"Row {rows[0]} holds a NaN or a missing value. Remove it or fill it in.")
    for name, column in frame.items():
        if column.dtype.kind not in "buif" and not all(isinstance(v, Number) for v in column):
            raise InputError(
                f"The column {name!r} is of type {column.dtype}, and the data must be real "
                "numbers. Drop the column, or code it with pandas.get_dummies."
            )
        is_named = ID_NAME.fullmatch(str(name)) or INDEX_NAME.fullmatch(str(name))
        if (is_named or name == "index") and column.is_unique and not (column % 1).any():
            raise InputError(
                f"The column {name!r} looks like an identifier, which would distort every "
                "distance. Drop it, or give frame.to_numpy() if it is a measurement."
            )
    array = np.asarray(frame)
    return array if array.dtype.kind in "buif" else frame.to_numpy(np.float64)
