"""The user's rows, and the compact form in which the devices see them."""

import math
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, row_size, take
from idsam.common.errors import InputError

# Beyond these the square of a difference leaves float64.
_SPREAD_RANGE = (1e-140, 1e140)
_CENTRE_SAMPLE_VALUES = 2**22


@dataclass(frozen=True)
class Points:
    """Rows of an array. A device sees `(row - centre) * scale`, as `dtype`."""

    array: Rows
    rows: np.ndarray
    centre: np.ndarray
    scale: float
    dtype: np.dtype

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def num_features(self) -> int:
        return row_size(self.array)

    @property
    def is_exact(self) -> bool:
        """Whether the devices' form loses nothing: whole numbers within a span of 255."""
        return self.dtype == np.int8

    def original(self, ids: np.ndarray) -> np.ndarray:
        return take(self.array, self.rows[ids]).reshape(len(ids), self.num_features)

    def encoded(self, ids: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The devices' form of some points, in the top left corner of `out` if that is given."""
        if out is None:
            out = np.empty((len(ids), self.num_features), self.dtype)
        step = max(1, 2**23 // (self.num_features * (1 if self.array.dtype == np.uint8 else 8)))
        for start in range(0, len(ids), step):
            block = self.original(ids[start : start + step])
            place = out[start : start + len(block), : self.num_features]
            if block.dtype == np.uint8:
                np.bitwise_xor(block, 128, out=place.view(np.uint8))  # Subtracts 128.
            else:
                place[...] = (block - self.centre) * self.scale
        return out


def inspect(array: Rows, rows: np.ndarray) -> Points:
    """Check the values, and choose the devices' form for them."""
    if array.dtype == np.uint8:
        return Points(array, rows, np.array(128.0), 1.0, np.dtype(np.int8))
    low, high, is_whole = np.array(math.inf), np.array(-math.inf), True
    for place, block in blocks(array, rows, "Checking"):
        check_finite(block, rows[place])
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
        is_whole = is_whole and (block.dtype.kind != "f" or bool((block == np.rint(block)).all()))
    spread = float((high - low).max())
    if array.dtype.kind in "ui" and max(-low.min(), high.max()) >= 2**53:
        raise InputError("The data holds integers beyond 2**53. Subtract their common offset.")
    if is_whole and spread <= 255 and max(-low.min(), high.max()) < 2**52:
        return Points(array, rows, low.reshape(-1) + 128, 1.0, np.dtype(np.int8))
    if spread and not _SPREAD_RANGE[0] < spread < _SPREAD_RANGE[1]:
        raise InputError(f"The values span {spread:.3g}, outside {_SPREAD_RANGE}. Rescale them.")
    # Rounding grows with the norms. A median keeps them small even beside an outlier.
    count = np.clip(_CENTRE_SAMPLE_VALUES // row_size(array), 1, 255)
    sample = take(array, rows[:: max(1, len(rows) // count)])
    centre = np.median(sample.reshape(len(sample), -1).astype(np.float64), axis=0)
    # A power of two scales without rounding, and brings every value within [-1, 1].
    return Points(array, rows, centre, 2.0 ** -math.frexp(spread)[1], np.dtype(np.float32))
