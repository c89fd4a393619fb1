"""Arrays as Python callers hold them: NumPy's, tensors, sparse matrices and lists."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from idsam.common.arrays import Rows, row_size
from idsam.common.errors import InputError

MAX_ROWS = 2**31 - 1
MAX_FEATURES = 2**24
_MARKS_OF_MISSING = ("NoneType", "NAType", "NaTType")  # By name, since pandas is slow to import.


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Rows that `read` makes when they are asked for."""

    read: Callable[[np.ndarray], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype
    names: tuple[str, ...] | None = None  # Of the columns, if the source gives them any.

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return self.read(indices)


def as_array(x: Any) -> Rows:
    """An array, a tensor or a sparse matrix. Missing values, however marked, become NaN."""
    if is_sparse(x):
        matrix = x.reshape(checked(x).shape[0], -1).tocsr()
        return LazyRows(lambda rows: matrix[rows].toarray(), matrix.shape, matrix.dtype)
    if hasattr(x, "detach") and getattr(x, "layout", None) and "sparse" in str(x.layout):
        x = x.to_dense()
    is_lazy = hasattr(x, "shape") and not hasattr(x, "__array__")
    return checked(x if is_lazy else _from_objects(to_numpy(x)))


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


def is_sparse(x: Any) -> bool:
    """Whether `x` is a matrix of SciPy's, which is slow to import."""
    return hasattr(x, "tocsr")


def is_frame(x: Any) -> bool:
    """Whether `x` is a table of pandas, Polars or Arrow."""
    kind = type(x)
    return hasattr(kind, "columns") and (hasattr(x, "iloc") or hasattr(x, "__arrow_c_stream__"))


def _from_objects(array: np.ndarray) -> np.ndarray:
    """Python's numbers, or a vector in each place, as a column of embeddings has."""
    if array.dtype != object or not array.ndim or not array.size:
        return array
    if array.ndim == 1 and np.ndim(array[0]):
        return _from_objects(to_numpy(array.tolist()))
    values = [np.nan if type(each).__name__ in _MARKS_OF_MISSING else each for each in array.flat]
    is_real = all(isinstance(value, Real) for value in values)
    return np.array(values, np.float64).reshape(array.shape) if is_real else array


def checked(rows: Any) -> Rows:
    if rows.dtype.kind not in "buif":
        raise InputError(f"The data must be real numbers, but its type is {rows.dtype}.")
    if not rows.shape or 0 in rows.shape:
        raise InputError(f"The data has shape {rows.shape}; give an (n, ...) array with values.")
    if rows.shape[0] > MAX_ROWS or row_size(rows) > MAX_FEATURES:
        raise InputError(
            f"The data has {rows.shape[0]:,} rows of {row_size(rows):,} features; the limits are "
            f"{MAX_ROWS:,} and {MAX_FEATURES:,}. Take a sample, or shrink the images."
        )
    return rows
