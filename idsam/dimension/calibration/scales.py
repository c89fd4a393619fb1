"""Neighbourhoods of growing reach. The fewer points are kept, the farther the nearest ones lie."""

from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.progress import progress
from idsam.dimension.geometry import BLOCK_VALUES

NUM_SCALES = 5
WIDE = 96  # Neighbours enough for their principal variances to show a few dozen directions.
_WHOLE = 320  # So many points stand for the whole data.
_LARGEST_GROUP, _FEWEST_GROUPS, _GROUPED_POINTS = 64, 24, 2048
# Along a mere curve, half as far again holds half as many points again. Past a group, fewer.
_FARTHER, _HARDLY_MORE = 1.5, 1.2
_AS_GOOD_AS_EXACT = 0.1  # Copies this close, beside the groups' spacing, get no scale of their own.
_AT_ONCE = 256
_FARTHEST = 1e30


class Ruler:
    """Measures many distances at once, in a unit that lets them fit in float32."""

    def __init__(self, points: Rows, centres: np.ndarray) -> None:
        some = points[centres[:: 1 + len(centres) // 16]].astype(np.float64)
        self.points, self._origin = points, np.median(some, axis=0)
        self.unit = float(np.median(np.linalg.norm(some - self._origin, axis=1))) or 1.0

    def between(self, centres: np.ndarray, others: np.ndarray) -> np.ndarray:
        own = self.points[centres] - self._origin
        own_squares = np.einsum("nd,nd->n", own, own)[:, None]
        distances = np.empty((len(centres), len(others)), np.float32)
        step = max(1, BLOCK_VALUES // max(own.shape))
        for start in progress(range(0, len(others), step), "Looking across scales", unit="block"):
            block = self.points[others[start : start + step]] - self._origin
            lengths = own_squares + np.einsum("nd,nd->n", block, block)
            squared = lengths - 2 * (own @ block.T)
            is_lost = squared < 1e-9 * lengths  # In the rounding of the products.
            for row in np.flatnonzero(is_lost.any(axis=1)):
                squared[row, is_lost[row]] = np.square(block[is_lost[row]] - own[row]).sum(axis=1)
            distances[:, start : start + step] = np.minimum(np.sqrt(squared) / self.unit, _FARTHEST)
        return distances


class Thinning(NamedTuple):
    """The centres' neighbours at one scale."""

    kept: np.ndarray  # The points among which they were sought.
    neighbours: np.ndarray  # (centres, up to WIDE), the nearest first.
    is_merged: bool  # Whether each group of near-copies counts as one point.


def thinnings(ruler: Ruler, distances: np.ndarray, order: np.ndarray) -> list[Thinning]:
    """From all points down to one wide neighbourhood, dropping those that come last in `order`.

    `distances` runs from the centres to the points, and is infinite from a centre to itself.
    """
    reach, kept = _reach_of_groups(distances), order[:_GROUPED_POINTS]
    if reach:
        kept = kept[~_has_earlier_copy(ruler, kept, reach)]
    if not reach or len(kept) < _FEWEST_GROUPS:
        return [_thinning(distances, order[:count]) for count in _counts(len(order), NUM_SCALES)]
    spacing = np.median(np.sort(distances[:, kept], axis=1)[:, 1])
    if reach < _AS_GOOD_AS_EXACT * spacing:
        counts = _counts(len(kept), NUM_SCALES)
        return [_thinning(distances, kept[:n], reach)._replace(is_merged=False) for n in counts]
    merged = (_thinning(distances, kept[:n], reach) for n in _counts(len(kept), NUM_SCALES - 1))
    return [_thinning(distances, order), *merged]


def sample_of_whole(distances: np.ndarray, scales: list[Thinning]) -> np.ndarray:
    """Points from all over the data, going out from a middling centre and short of any outliers."""
    some = scales[1 if scales[1].is_merged else 0].kept[:_WHOLE]
    outwards = np.argsort(distances[len(distances) // 2, some], kind="stable")
    return some[outwards[: len(some) - 1 - len(some) // 32]]


def _counts(most: int, steps: int) -> list[int]:
    return np.geomspace(most, min(most, WIDE + 1), steps).round().astype(int).tolist()


def _thinning(distances: np.ndarray, kept: np.ndarray, reach: float = 0.0) -> Thinning:
    """Points within `reach` of a centre are its own group, so they come last."""
    width = min(WIDE, len(kept) - 1)
    neighbours = np.empty((len(distances), width), int)
    for start in range(0, len(distances), 16):
        rows = distances[start : start + 16].take(kept, axis=1)
        rows[rows < reach] = _FARTHEST
        nearest = np.sort(np.argpartition(rows, width - 1, axis=1)[:, :width], axis=1)
        ranks = np.argsort(np.take_along_axis(rows, nearest, axis=1), axis=1, kind="stable")
        neighbours[start : start + 16] = kept[np.take_along_axis(nearest, ranks, axis=1)]
    return Thinning(kept, neighbours, reach > 0)


def _reach_of_groups(distances: np.ndarray) -> float:
    """A distance that parts near-copies from other neighbours, or zero if none does."""
    some = distances[:: max(1, len(distances) // 64)]
    ascending = np.sort(some, axis=None)
    largest = min(_LARGEST_GROUP, some.shape[1] / _FEWEST_GROUPS)
    within = np.arange(max(16, len(some) // 4), int(largest * len(some)))
    growth = np.searchsorted(ascending, ascending[within - 1] * _FARTHER) / within
    if not len(growth) or growth.min() > _HARDLY_MORE:
        return 0.0
    return float(ascending[within[growth.argmin()] - 1] * _FARTHER**0.5)


def _has_earlier_copy(ruler: Ruler, order: np.ndarray, reach: float) -> np.ndarray:
    found = []
    for start in range(0, len(order), _AT_ONCE):
        is_close = ruler.between(order[start : start + _AT_ONCE], order[: start + _AT_ONCE]) < reach
        found.append(np.tril(is_close, start - 1).any(axis=1))
    return np.concatenate(found)
