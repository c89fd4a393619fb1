"""The compact form in which the devices see the points."""

import math
from dataclasses import dataclass

import numpy as np

from idsam.neighbours.device import rounding
from idsam.neighbours.spaces import (
    LARGEST_EXACT_INTEGER,
    Space,
    feature_ranges,
    middle_of,
    spaced_sample,
)

_BLOCK_BYTES = 2**23
_ERROR_HEADROOM = 2**57
_TIE_BREAK_STEPS = 2**12  # Few enough for float32 to hold each exactly.


@dataclass(frozen=True)
class Encoding:
    """A device sees `(point - centre) * scale`, as `dtype`."""

    centre: np.ndarray
    scale: float
    dtype: np.dtype
    spread: float  # No feature's range is wider.

    @property
    def is_exact(self) -> bool:
        """Whether nothing is lost: the values are whole numbers within a span of 255."""
        return self.dtype == np.int8


@dataclass(frozen=True)
class Points:
    """The points `space[members]`, numbered from zero."""

    space: Space
    members: np.ndarray
    encoding: Encoding

    def __len__(self) -> int:
        return len(self.members)

    @property
    def num_features(self) -> int:
        return self.space.shape[1]

    @property
    def chunk_shape(self) -> tuple[int, int]:
        return rounding.chunk_shape(self.num_features)

    def tie_breaks(self, ids: np.ndarray) -> np.ndarray:
        """Fractions that grow with the index.

        Added to whole-number distances, they let a bound rule out the ties that would lose.
        """
        if not self.encoding.is_exact:
            return np.zeros(len(ids))
        return ids.astype(np.int64) * _TIE_BREAK_STEPS // len(self) / _TIE_BREAK_STEPS

    def tile(self, ids: np.ndarray, num_rows: int) -> np.ndarray:
        """Some points as (rows, chunks, width), padded with zeros."""
        values = np.zeros((num_rows, math.prod(self.chunk_shape)), self.encoding.dtype)
        return self.encoded(ids, out=values).reshape(num_rows, *self.chunk_shape)

    def squared_distances(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        return self.space.squared_distances(self.members[ids_a], self.members[ids_b])

    def encoded(self, ids: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The devices' form of some points, in the top left corner of `out` if that is given."""
        centre, is_bytes = self.encoding.centre, self.space.dtype == np.uint8
        if out is None:
            out = np.empty((len(ids), self.num_features), self.encoding.dtype)
        step = max(1, _BLOCK_BYTES // (self.num_features * (1 if is_bytes else 8)))
        for start in range(0, len(ids), step):
            block = self.space[self.members[ids[start : start + step]]]
            place = out[start : start + len(block), : self.num_features]
            if is_bytes:  # A difference that wraps below zero reads as the right int8.
                np.subtract(block, centre.astype(np.uint8), out=place.view(np.uint8))
            else:
                place[...] = (block - centre) * self.encoding.scale
        return out


def choose_encoding(space: Space, ids: np.ndarray) -> Encoding:
    sample = space[spaced_sample(space, ids, 255)]
    if space.dtype == np.uint8 and np.ptp(sample) >= 128:  # Pictures need no pass over the data.
        return Encoding(np.array(128.0), 1.0, np.dtype(np.int8), 255.0)
    low, high = feature_ranges(space, ids)
    spread, largest = float((high - low).max()), max(-low.min(), high.max())
    if spread <= 255 and largest < LARGEST_EXACT_INTEGER / 2 and space.is_whole:
        return Encoding(np.maximum(low, high - 127), 1.0, np.dtype(np.int8), spread)
    # A power of two scales without rounding, and brings every value within [-1, 1]. On a small
    # enough scale, the allowance for underflow covers the space's rounding error too.
    _, exponent = math.frexp(max(spread, space.rounding_error * _ERROR_HEADROOM))
    return Encoding(middle_of(sample), 2.0**-exponent, np.dtype(np.float32), spread)
