"""Sets of points between which the straight-line distance is measured.

Cosine distance is one too: it is half the squared distance between two unit vectors.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows, blocks, is_mapped, materialise, row_size, take
from idsam.common.columnar import is_columnar
from idsam.common.errors import InputError
from idsam.neighbours.angles import squared_chords

METRICS = ("euclidean", "cosine")
LARGEST_EXACT_INTEGER = 2**53  # In float64.
_CACHED_VALUES = 2**16  # Differences in float64 stay within the processor's cache.


@dataclass(frozen=True)
class Selection:
    """Some rows of an array."""

    array: Rows
    rows: np.ndarray
    name: str = "the data"  # For messages.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def num_bytes(self) -> int:
        return len(self) * row_size(self.array) * self.array.dtype.itemsize

    def subset(self, positions: np.ndarray) -> "Selection":
        return Selection(self.array, self.rows[positions], self.name)

    def read(self, positions: np.ndarray) -> np.ndarray:
        """Consecutive rows in memory are not copied, so nothing may write to the result."""
        array, rows = self.array, self.rows[positions]
        # The ends settle most cases, and the search makes many small reads.
        is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
        is_plain = type(array) is np.ndarray and array.flags.c_contiguous and array.dtype.isnative
        if not (is_run and is_plain) or is_mapped(array):
            return take(array, rows).reshape(len(rows), row_size(array))
        view = np.asarray(array)[rows[0] : rows[-1] + 1]
        view.flags.writeable = False
        return view.reshape(len(rows), row_size(array))

    def loaded(self, max_bytes: int) -> "Selection":
        """The same rows, quick to read again: in memory up to `max_bytes`, or else in a file."""
        # Floats are read again for every close pair, which is much faster from memory.
        is_worth_loading = (
            is_mapped(self.array) and self.array.dtype != np.uint8 and self.num_bytes <= max_bytes
        )
        if isinstance(self.array, np.ndarray) and not (is_worth_loading or is_columnar(self.array)):
            return self
        array = materialise(self.array, self.rows, max_bytes)
        return Selection(array, np.arange(len(self)), self.name)


class Space:
    """The rows of one selection, or of two in turn, as flat points. It reads like an array."""

    def __init__(self, *parts: Selection) -> None:
        self._parts = parts
        self.shape: tuple[int, ...] = (sum(map(len, parts)), row_size(parts[0].array))
        self.dtype = self.stored_dtype = np.result_type(*(part.array.dtype for part in parts))
        self.factors = np.broadcast_to(1.0, len(self))  # A point is its stored row times this.
        self.blur = 0.0  # How far the rounding in that step can put a distance off.

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, ids: np.ndarray, /) -> np.ndarray:
        return self.stored(ids)

    def squared_distances(self, ids_a: np.ndarray, ids_b: np.ndarray) -> np.ndarray:
        """Between paired points, in float64. Every path of the search puts points in this order."""
        squared = np.empty(len(ids_a))
        for part in self._batches(np.arange(len(ids_a))):
            difference = self[ids_a[part]].astype(np.float64)
            difference -= self[ids_b[part]]
            squared[part] = np.einsum("nd,nd->n", difference, difference)
        return self.with_exact_ties(ids_a, ids_b, squared)

    def with_exact_ties(
        self, ids_a: np.ndarray, ids_b: np.ndarray, squared: np.ndarray
    ) -> np.ndarray:
        """Mends the ties that making the points has broken. Rows as they are have none."""
        return squared

    def _batches(self, pairs: np.ndarray) -> Iterator[np.ndarray]:
        step = max(1, _CACHED_VALUES // self.shape[1])
        return (pairs[start : start + step] for start in range(0, len(pairs), step))

    def stored(self, ids: np.ndarray) -> np.ndarray:
        if len(self._parts) == 1:
            return self._parts[0].read(ids)
        first, second = self._parts
        rows, is_first = np.empty((len(ids), self.shape[1]), self.stored_dtype), ids < len(first)
        rows[is_first] = first.read(ids[is_first])
        rows[~is_first] = second.read(ids[~is_first] - len(first))
        return rows


class Directions(Space):
    """The rows as unit vectors."""

    def __init__(self, *parts: Selection) -> None:
        super().__init__(*parts)
        self.dtype = np.dtype(np.float64)
        peaks, lengths = [], []
        for _, rows in blocks(Space(*parts), np.arange(len(self)), "Measuring lengths"):
            # Dividing by the largest value first cannot overflow, and makes multiples equal.
            block = rows.astype(np.float64)
            peaks.append(np.maximum(block.max(axis=1), -block.min(axis=1))[:, None])
            block /= peaks[-1]
            lengths.append(np.sqrt(np.square(block, out=block).sum(axis=1, keepdims=True)))
        self._peaks, self._lengths = np.concatenate(peaks), np.concatenate(lengths)
        with np.errstate(over="ignore"):
            self.factors = (1 / self._peaks / self._lengths).ravel()
        self.blur = (self.shape[1] + 16) * 2.0**-51

    def __getitem__(self, ids: np.ndarray, /) -> np.ndarray:
        directions = self.stored(ids) / self._peaks[ids]
        directions /= self._lengths[ids]
        return directions

    def with_exact_ties(
        self, ids_a: np.ndarray, ids_b: np.ndarray, squared: np.ndarray
    ) -> np.ndarray:
        """Unit vectors are rounded, so a point's close calls are measured from the rows."""
        order = np.lexsort((squared, ids_a))
        is_close = (np.diff(ids_a[order]) == 0) & (np.diff(np.sqrt(squared[order])) <= self.blur)
        close = np.union1d(order[:-1][is_close], order[1:][is_close])
        for part in self._batches(close[squared[close] > 0]):
            squared[part] = squared_chords(self.stored(ids_a[part]), self.stored(ids_b[part]))
        return squared


def space_of(metric: str, *parts: Selection) -> Space:
    """The space of selections that have passed `check_rows`."""
    return Directions(*parts) if metric == "cosine" else Space(*parts)


def check_rows(selection: Selection, metric: str, row_numbers: np.ndarray) -> None:
    """Refuse a row that is at no distance from the others, by the number that the user knows."""
    if selection.array.dtype.kind != "f" and metric != "cosine":
        return
    for place, flat in blocks(Space(selection), np.arange(len(selection)), "Checking"):
        if not (is_finite := np.isfinite(flat).all(axis=1)).all():
            raise InputError(
                f"Row {row_numbers[place][is_finite.argmin()]} of {selection.name} holds a NaN or "
                "an infinity. Remove the row or fill it in."
            )
        if metric == "cosine" and not (has_length := flat.any(axis=1)).all():
            raise InputError(
                f"Row {row_numbers[place][has_length.argmin()]} of {selection.name} is all zeros, "
                "so it has no direction and no cosine distance. Remove it, or use the Euclidean "
                "metric."
            )
