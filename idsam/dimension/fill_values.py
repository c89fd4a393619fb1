"""Numbers such as -9999 or 1e20, which stand for "missing" but are measured as they are."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks

# How far from the rest of its feature an extreme value must lie, as a multiple of the rest's range.
_GAP_FOR_NINES, _GAP_FOR_REPEATS, _GAP_FOR_ANY = 1, 5, 1e6
_NINES = re.compile(r"-?9{2,}(\.9+)?")
_FEWEST_REPEATS = 5


class FillValue(NamedTuple):
    value: float
    feature: int
    num_cells: int


Blocks = Callable[[], Iterable[np.ndarray]]  # Goes through (rows, features) arrays, at each call.


def fill_values_in(rows: Rows) -> list[FillValue]:
    if rows.dtype.itemsize == 1:  # A byte has no room for one, so pictures need not be read.
        return []

    def read() -> Iterator[np.ndarray]:
        for _, block in blocks(rows, np.arange(len(rows)), "Looking for fill values"):
            yield block.reshape(len(block), -1).astype(np.float64, copy=False)

    return _fill_values(read, len(rows))


def _fill_values(read: Blocks, num_rows: int) -> list[FillValue]:
    low, high = _extremes(read())
    by_block = (np.sum([block == low, block == high], axis=1) for block in read())
    num_low, num_high = sum(by_block, start=np.zeros((2, len(low)), int))
    inner_low, inner_high = _extremes(
        np.where((block == low) | (block == high), np.nan, block) for block in read()
    )
    found = []
    for values, counts, gaps, to_far_end in (
        (low, num_low, inner_low - low, high - inner_low),
        (high, num_high, high - inner_high, inner_high - low),
    ):
        # The other extreme may be a fill value too, so it counts only if nothing else varies.
        spans = np.where(inner_high > inner_low, inner_high - inner_low, to_far_end)
        for feature in np.flatnonzero(gaps > _GAP_FOR_NINES * spans):
            value, count = float(f"{values[feature]:.7g}"), int(counts[feature])
            if _is_suspect(value, gaps[feature] / spans[feature], count, num_rows):
                found.append(FillValue(value, int(feature), count))
    return found


def _extremes(arrays: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of each feature, passing over NaN."""
    low = high = np.array(np.nan)
    for array in arrays:
        low, high = np.fmin(low, np.fmin.reduce(array)), np.fmax(high, np.fmax.reduce(array))
    return low, high


def _is_suspect(value: float, gap: float, count: int, num_rows: int) -> bool:
    if _NINES.fullmatch(f"{value:.7g}"):
        return True
    if count > num_rows / 2:  # Such as the zeros of sparse data.
        return False
    is_repeated = count >= max(_FEWEST_REPEATS, num_rows / 100)
    return gap > (_GAP_FOR_REPEATS if is_repeated else _GAP_FOR_ANY)
