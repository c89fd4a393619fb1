"""Neighbourhoods of growing reach. The fewer points are kept, the farther the nearest ones lie."""

from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.progress import progress
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.geometry import BLOCK_VALUES, evenly

NUM_SCALES = 5
WIDE = 96  # Neighbours enough for their principal variances to show a few dozen directions.
_WHOLE = 320  # So many points stand for the whole data.
_LARGEST_GROUP, _FEWEST_GROUPS, _GROUPED_POINTS = 64, 24, 2048
# On a curve, 1.5 times the radius holds 1.5 times the points. Past a group it holds hardly more.
_FARTHER, _HARDLY_MORE = 1.5, 1.2
# Copies this close, beside the groups' spacing, and this few, get no scale of their own.
_AS_GOOD_AS_EXACT, _TOO_FEW_TO_MEASURE = 0.1, 12
_AT_ONCE = 256
_FARTHEST = 1e30
_OUTLYING = 10  # Times as far as nine points in ten.


class Ruler:
    """Measures many distances at once, in a unit that lets them fit in float32."""

    def __init__(self, points: Rows, centres: np.ndarray) -> None:
        some = points[centres[:: 1 + len(centres) // 16]].astype(np.float64)
        self.points, self._origin = points, np.median(some, axis=0)
        self.unit = float(np.median(np.linalg.norm(some - self._origin, axis=1))) or 1.0

    def pairwise_distances(self, centres: np.ndarray, others: np.ndarray) -> np.ndarray:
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


def representatives(distances: np.ndarray, count: int) -> np.ndarray:
    """Queries at even steps from the densest place to the sparsest, whatever the rows' order."""
    by_radius = np.lexsort((distances[:, 0], distances[:, -1]))
    by_radius = by_radius[_is_inlier(distances[by_radius, -1])]
    return by_radius[evenly(min(count, len(by_radius)), len(by_radius))]


def thinnings(ruler: Ruler, distances: np.ndarray) -> list[Thinning]:
    """From all points but far outliers, down to one wide neighbourhood.

    `distances` runs from the centres to the points, and is infinite from a centre to itself.
    """
    # Shuffling by place, and not by row number, makes the rows' order play no part.
    order = np.random.default_rng(0).permutation(np.argsort(distances[0], kind="stable"))
    order = order[_is_inlier(np.nan_to_num(distances[0, order], posinf=0))]
    reach, kept = _reach_of_groups(distances), order[:_GROUPED_POINTS]
    if reach:
        kept = kept[~_has_earlier_copy(ruler, kept, reach)]
    if not reach or len(kept) < _FEWEST_GROUPS:
        return [_thinning(distances, order[:count]) for count in _counts(len(order), NUM_SCALES)]
    spacing = np.median(np.sort(distances[:, kept], axis=1)[:, 1])
    group_size = np.median(np.sum(distances < reach, axis=1))
    if reach < _AS_GOOD_AS_EXACT * spacing and group_size < _TOO_FEW_TO_MEASURE:
        counts = _counts(len(kept), NUM_SCALES)
        return [_thinning(distances, kept[:n], reach)._replace(is_merged=False) for n in counts]
    merged = (_thinning(distances, kept[:n], reach) for n in _counts(len(kept), NUM_SCALES - 1))
    return [_thinning(distances, order), *merged]


def sample_of_whole(distances: np.ndarray, scales: list[Thinning]) -> np.ndarray:
    """Points from all over the data, going out from a middling centre and short of any outliers."""
    some = scales[1 if scales[1].is_merged else 0].kept[:_WHOLE]
    outwards = np.argsort(distances[len(distances) // 2, some], kind="stable")
    return some[outwards[: len(some) - 1 - len(some) // 32]]


def _is_inlier(distances: np.ndarray) -> np.ndarray:
    """One far outlier would make all of a neighbourhood's variance. Enough points always stay."""
    enough = np.sort(distances)[: NUM_NEIGHBOURS + 1].max()
    return distances <= max(_OUTLYING * np.quantile(distances, 0.9), enough)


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
        is_close = (
            ruler.pairwise_distances(order[start : start + _AT_ONCE], order[: start + _AT_ONCE])
            < reach
        )
        found.append(np.tril(is_close, start - 1).any(axis=1))
    return np.concatenate(found)
