"""Sets of points between which the straight-line distance is measured.

Cosine distance is one too: it is half the squared distance between two unit vectors.
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from idsam.common.arrays import blocks, row_size
from idsam.common.errors import InputError
from idsam.neighbours.angles import squared_chords
from idsam.neighbours.selection import Selection, unit_vectors

METRICS = ("euclidean", "cosine")
LARGEST_EXACT_INTEGER = 2**53  # In float64.
_SPREAD_RANGE = (1e-140, 1e140)  # Beyond these the square of a difference leaves float64.
_ORDINARY_LENGTHS = (1e-290, 1e290)  # Their inverses keep all their digits.
_CACHED_VALUES = 2**16  # Differences in float64 stay within the processor's cache.
_SAMPLE_VALUES = 2**17


class Stored(NamedTuple):
    """Points in memory, for compiled code. The i-th is `rows[places[i]] * factors[i]`."""

    rows: np.ndarray  # Read-only, and uint8, float32 or float64.
    places: np.ndarray
    factors: np.ndarray
    is_scaled: bool  # Under the Euclidean metric, every factor is 1.

    def at(self, chosen: np.ndarray | slice) -> "Stored":
        return self._replace(places=self.places[chosen], factors=self.factors[chosen])


class Space:
    """The rows of one selection, or of two in turn, as flat points. It reads like an array."""

    is_scaled = False  # Whether a point is other than its stored row.
    rounding_error = 0.0  # How far the rounding in making the points can put a distance off.

    def __init__(self, *parts: Selection) -> None:
        self._parts = parts
        self.shape: tuple[int, ...] = (sum(map(len, parts)), row_size(parts[0].array))
        self.dtype = self.stored_dtype = np.result_type(*(part.array.dtype for part in parts))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, ids: np.ndarray, /) -> np.ndarray:
        return self.stored(ids)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """Of the stored rows."""
        return np.concatenate([part.lengths for part in self._parts])

    @property
    def is_whole(self) -> bool:
        """Whether every squared distance is a whole number."""
        return all(part.is_whole for part in reversed(self._parts))

    def factors(self, ids: np.ndarray) -> np.ndarray:
        """A point is its stored row times its factor."""
        return np.ones(len(ids))

    def scaled(self, ids: np.ndarray) -> np.ndarray:
        """A new array of some points in float64, made the quickest way."""
        return self.as_points(self.stored(ids), ids, slice(None))

    def as_points(self, stored: np.ndarray, ids: np.ndarray, features: slice) -> np.ndarray:
        """The same for some features, whose stored values have been read."""
        return stored.astype(np.float64)

    def stored(self, ids: np.ndarray) -> np.ndarray:
        if found := self._part_with(ids):
            return found[0].read(found[1])
        first, second = self._parts
        rows, is_first = np.empty((len(ids), self.shape[1]), self.stored_dtype), ids < len(first)
        rows[is_first] = first.read(ids[is_first])
        rows[~is_first] = second.read(ids[~is_first] - len(first))
        return rows

    def in_memory(self, ids: np.ndarray) -> Stored:
        """Some points, copied only if `bytes_to_hold` says so."""
        if (found := self._part_with(ids)) and not self.bytes_to_hold(ids):
            rows, places = found[0].matrix, found[0].rows[found[1]].astype(np.int64)
        else:
            rows, places = self.stored(ids), np.arange(len(ids))
        assert rows is not None
        return Stored(_for_compiled_code(rows), places, self.factors(ids), self.is_scaled)

    def bytes_to_hold(self, ids: np.ndarray) -> int:
        """For each of these points, in `in_memory`."""
        found = self._part_with(ids)
        dtype = found[0].array.dtype if found else self.stored_dtype
        if found and found[0].matrix is not None and dtype == _compiled_type(dtype):
            return 0
        converted = 0 if dtype == _compiled_type(dtype) else _compiled_type(dtype).itemsize
        return self.shape[1] * (dtype.itemsize + converted)

    def subtracted(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        """The squared distances between paired points, in float64."""
        squared = np.empty(len(ids_a))
        for part in self._batches(np.arange(len(ids_a))):
            difference = self.scaled(ids_a[part])
            difference -= self.scaled(ids_b[part])
            squared[part] = np.einsum("nd,nd->n", difference, difference)
        return squared

    def squared_distances(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        """Those by which every path of the search puts points in order."""
        return self.subtracted(ids_a, ids_b)

    def check_range(self) -> None:
        """Refuse values whose distances float64 cannot hold. Only 64-bit numbers can be such."""
        if self.dtype.itemsize < 8:
            return
        is_integer = self.dtype.kind in "ui"
        few = self.scaled(np.array([0, len(self) // 2, len(self) - 1]))
        longest = LARGEST_EXACT_INTEGER / 2 if is_integer else _SPREAD_RANGE[1] / 2
        # Mostly, the rows' lengths and three of the rows spare a pass over the data.
        if self.lengths.max() < longest and np.ptp(few, axis=0).max() > _SPREAD_RANGE[0]:
            return
        low, high = feature_ranges(self, np.arange(len(self)))
        if is_integer and max(-low.min(), high.max()) >= LARGEST_EXACT_INTEGER:
            raise InputError("The data holds integers beyond 2**53. Subtract their common offset.")
        with np.errstate(over="ignore"):
            spread = float((high - low).max())
        if spread and not _SPREAD_RANGE[0] < spread < _SPREAD_RANGE[1]:
            raise InputError(
                f"The values span {spread:.3g}, outside {_SPREAD_RANGE}. Rescale them."
            )

    def _part_with(self, ids: np.ndarray) -> tuple[Selection, np.ndarray] | None:
        """The selection that has all these points, and their positions in it."""
        first = self._parts[0]
        if len(self._parts) == 1 or ids.max(initial=0) < len(first):
            return first, ids
        return (self._parts[1], ids - len(first)) if ids.min() >= len(first) else None

    def _batches(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, _CACHED_VALUES // self.shape[1])
        return (pairs[start : start + step] for start in range(0, len(pairs), step))


class Directions(Space):
    """The rows as unit vectors."""

    is_scaled = True

    def __init__(self, *parts: Selection) -> None:
        super().__init__(*parts)
        self.dtype = np.dtype(np.float64)
        self.rounding_error = (self.shape[1] + 16) * 2.0**-51

    def __getitem__(self, ids: np.ndarray, /) -> np.ndarray:
        return unit_vectors(self.stored(ids))

    @property
    def is_whole(self) -> bool:
        return False

    def factors(self, ids: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return 1 / self.lengths[ids]

    def as_points(self, stored: np.ndarray, ids: np.ndarray, features: slice) -> np.ndarray:
        if not self._has_ordinary_lengths:
            return self[ids][:, features]
        points = stored.astype(np.float64)
        points *= self.factors(ids)[:, None]
        return points

    def in_memory(self, ids: np.ndarray) -> Stored:
        if self._has_ordinary_lengths:
            return super().in_memory(ids)
        return Stored(_for_compiled_code(self[ids]), np.arange(len(ids)), np.ones(len(ids)), True)

    def bytes_to_hold(self, ids: np.ndarray) -> int:
        return super().bytes_to_hold(ids) if self._has_ordinary_lengths else 24 * self.shape[1]

    def squared_distances(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        """Unit vectors are rounded, so a point's close calls are measured from the rows."""
        squared = self.subtracted(ids_a, ids_b)
        lengths = np.sqrt(squared)
        order = np.lexsort((squared, ids_a))
        is_close = (np.diff(ids_a[order]) == 0) & (np.diff(lengths[order]) <= self.rounding_error)
        needs_care = lengths <= self.rounding_error
        for part in self._batches(np.flatnonzero(needs_care)):
            is_copy = (self[ids_a[part]] == self[ids_b[part]]).all(axis=1)
            squared[part[is_copy]], needs_care[part[is_copy]] = 0, False
        close = np.union1d(order[:-1][is_close], order[1:][is_close])
        needs_care[close[lengths[close] > self.rounding_error]] = True
        for part in self._batches(np.flatnonzero(needs_care)):
            squared[part] = squared_chords(self.stored(ids_a[part]), self.stored(ids_b[part]))
        return squared

    def check_range(self) -> None:
        """Unit vectors are always within it."""

    @functools.cached_property
    def _has_ordinary_lengths(self) -> bool:
        shortest, longest = _ORDINARY_LENGTHS
        return bool(shortest < self.lengths.min() and self.lengths.max() < longest)


def space_of(metric: str, *parts: Selection) -> Space:
    """The space of selections that have passed `check_rows`."""
    return Directions(*parts) if metric == "cosine" else Space(*parts)


def feature_ranges(space: Space, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's lowest and highest value among some points."""
    low, high = np.array(math.inf), np.array(-math.inf)
    for _, block in blocks(space, ids, "Checking"):
        low, high = np.minimum(low, block.min(axis=0)), np.maximum(high, block.max(axis=0))
    return low, high


def spaced_sample(space: Space, ids: np.ndarray, max_rows: int) -> np.ndarray:
    """Evenly spaced ones among `ids`, fewer if the points are wide."""
    count = min(max(_SAMPLE_VALUES // space.shape[1], 8), max_rows)
    return ids[:: math.ceil(len(ids) / count)]


def middle_of(sample: np.ndarray) -> np.ndarray:
    """Each feature's median. Rounding grows with the points' lengths, so they start from here."""
    return np.sort(sample, axis=0)[len(sample) // 2].astype(np.float64)


def _compiled_type(dtype: np.dtype) -> np.dtype:
    return next(np.dtype(each) for each in "Bfd" if np.can_cast(dtype, each) or each == "d")


def _for_compiled_code(rows: np.ndarray) -> np.ndarray:
    """Each other type, and each array that may be written to, would be compiled for anew."""
    view = rows.astype(_compiled_type(rows.dtype), copy=False).view()
    view.flags.writeable = False
    return view
