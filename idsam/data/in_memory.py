"""Data that a Python caller hands over."""

import logging
import os
from numbers import Number, Real
from typing import Any

import numpy as np

from idsam.common.arrays import Rows, row_size
from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions
from idsam.data.sparse import SparseRows
from idsam.data.tables.kinds import is_identifier_name
from idsam.data.tables.table import is_table

log = logging.getLogger(__name__)

MAX_ROWS = 2**31 - 1
MAX_FEATURES = 2**24


def as_rows(x: Any) -> Rows:
    """`x` as an (n, ...) array of real numbers. Lazy, sparse and mapped rows stay unread.

    A path is opened as `idsam estimate` opens it, but nothing is scaled or filled.
    """
    if isinstance(x, str | os.PathLike):
        return _from_path(x)
    if is_frame(x):
        return _checked(_from_frame(x))
    if np.ma.is_masked(x):
        raise _missing_value(np.ma.getmaskarray(x))
    return as_array(x)


def as_array(x: Any) -> Rows:
    """An array, a tensor or a sparse matrix. Missing values, however marked, become NaN."""
    if hasattr(x, "tocsr"):
        return _checked(SparseRows.of(x))
    if hasattr(x, "detach") and getattr(x, "layout", None) and "sparse" in str(x.layout):
        x = x.to_dense()
    is_lazy = hasattr(x, "shape") and not hasattr(x, "__array__")
    return _checked(x if is_lazy else _from_objects(to_numpy(x)))


def to_numpy(x: Any) -> np.ndarray:
    if isinstance(x, list | tuple) and x and hasattr(x[0], "detach"):
        x = [to_numpy(row) for row in x]
    elif isinstance(x, list | tuple) and any(map(np.ma.is_masked, x)):
        x = np.ma.array(x)
    elif hasattr(x, "detach"):  # A torch tensor. NumPy lacks its smaller floats.
        x = x.detach().cpu()
        x = x.float() if x.is_floating_point() and x.element_size() < 4 else x
    if np.ma.is_masked(x):
        return x.astype(np.float64 if x.dtype.kind in "buif" else object).filled(np.nan)
    try:
        array = np.asarray(x)
    except ValueError as error:
        raise InputError("The data's rows differ in length. Give them all the same.") from error
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def is_frame(x: Any) -> bool:
    """Whether `x` is a table of pandas, Polars or Arrow."""
    kind = type(x)
    return hasattr(kind, "columns") and (hasattr(x, "iloc") or hasattr(x, "__arrow_c_stream__"))


def _from_path(path: str | os.PathLike[str]) -> Rows:
    # Both of these build on this module.
    from idsam.data.preprocessing.columns import Columns
    from idsam.data.readers import sources

    examples = sources.read(path, ReadOptions(with_labels=False)).train.examples
    if not is_table(examples):
        return _checked(examples)
    columns = Columns.fit(examples, np.arange(len(examples)), "none")
    for position in examples.positions(columns.numbers or (), "numbers"):
        if (is_missing := np.isnan(examples.parse(position).values)).any():
            raise InputError(
                f"{examples.place(int(is_missing.argmax()))} has no value in the column "
                f"{examples.names[position]!r}. Fill it in, or use `idsam estimate`, which does."
            )
    return _checked(columns.features(examples, examples.source, np.float64).rows)


def _from_frame(frame: Any) -> np.ndarray:
    if not hasattr(frame, "iloc"):
        frame = frame.to_pandas()
    if (is_missing := frame.isna().to_numpy(bool)).any():
        raise _missing_value(is_missing)
    for position, name in enumerate(frame.columns):
        if is_identifier_name(str(name)) and frame.iloc[:, position].is_unique:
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


def _from_objects(array: np.ndarray) -> np.ndarray:
    """Python's numbers, or a vector in each place, as a column of embeddings has."""
    if array.dtype != object or not array.ndim or not array.size:
        return array
    if array.ndim == 1 and np.ndim(array[0]):
        return _from_objects(to_numpy(array.tolist()))
    values = [np.nan if _is_marker(value) else value for value in array.flat]
    is_real = all(isinstance(value, Real) for value in values)
    return np.array(values, np.float64).reshape(array.shape) if is_real else array


def _checked(rows: Any) -> Rows:
    if rows.dtype.kind not in "buif":
        raise InputError(f"The data must be real numbers, but its type is {rows.dtype}.")
    if not rows.shape or 0 in rows.shape:
        raise InputError(f"The data has shape {rows.shape}; give an (n, ...) array with values.")
    if len(rows) > MAX_ROWS or row_size(rows) > MAX_FEATURES:
        raise InputError(
            f"The data has {len(rows):,} rows of {row_size(rows):,} features; the limits are "
            f"{MAX_ROWS:,} and {MAX_FEATURES:,}. Take a sample, or shrink the images."
        )
    return rows


def _is_marker(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType")
