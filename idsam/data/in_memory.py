"""Data that a Python caller hands over."""

from typing import Any

import numpy as np

from idsam.common.arrays import Rows, row_size
from idsam.common.errors import InputError

MAX_ROWS = 2**31 - 1
MAX_FEATURES = 2**24


def as_rows(x: Any) -> Rows:
    """`x` as an (n, ...) array of real numbers. Lazy and memory-mapped rows stay unread."""
    if hasattr(x, "toarray"):
        raise InputError("The data is a sparse matrix. Make it dense with .toarray() first.")
    is_lazy = hasattr(x, "shape") and not hasattr(x, "__array__")
    rows = x if is_lazy else np.asarray(x)
    if rows.dtype.name == "bfloat16":
        rows = rows.astype(np.float32)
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
