"""Segments: sets of points whose neighbourhoods look alike, and unlike those of the rest.

The segment of the lowest dimension is peeled off first. It is the densest, so it also supplies the
neighbours of other points near it. These are then searched again, without it.
"""

from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows, take
from idsam.common.progress import progress
from idsam.dimension import geometry
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS, local_by_angles
from idsam.neighbours.knn import knn

_MOST_SEGMENTS = 6
_FEWEST_POINTS, _SMALLEST_SHARE = 40, 0.01
_NUM_SMOOTHINGS = 3
_BANDWIDTH, _DEEP_VALLEY = 0.03, 0.7  # Of the scores' density; and a share of its peaks.
_LEAST_RATIO = 1.18  # Between the dimensions by angles on the two sides of a valley.
_STRAY_RADIUS, _FLAT = 1.5, 8  # Against its neighbours' radii; and a dimension that 20 points span.
_FAINT_AXIS = 0.01  # Of the largest variance.


class Graph(NamedTuple):
    """Each point's 20 nearest others."""

    distances: np.ndarray
    indices: np.ndarray


class Segments(NamedTuple):
    labels: np.ndarray  # Each point's segment, from 0.
    levels: np.ndarray  # The logarithm of each point's dimension by angles, smoothed.


def find_segments(points: Rows, graph: Graph) -> Segments:
    fewest = max(_FEWEST_POINTS, _SMALLEST_SHARE * len(points))
    rest = np.arange(len(points))
    found = Segments(np.zeros(len(points), int), np.empty(len(points)))
    raw = _log_by_angles(points, rest, graph.indices)
    for label in range(_MOST_SEGMENTS):
        levels = _smoothed(raw, graph)
        found.labels[rest], found.levels[rest] = label, levels
        if len(rest) < 2 * fewest or label == _MOST_SEGMENTS - 1:
            break
        # A stray's neighbours say nothing of it, but that it is not one of them.
        levels[_strays(points, rest, graph, raw)] = levels.max() + 1
        if (is_kept := _above_lowest_segment(levels, graph, fewest)) is None:
            break
        rest, raw = rest[is_kept], raw[is_kept]
        graph, stale = _without(graph, is_kept, points, rest)
        raw[stale] = _log_by_angles(points, rest[stale], rest[graph.indices[stale]])
    return found


def _log_by_angles(points: Rows, centres: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    blocks = geometry.grams_of(points, np.column_stack([centres, neighbours]))
    values = [local_by_angles(grams) for grams in progress(blocks, "Measuring angles")]
    return np.log(np.concatenate([[], *values]).clip(1, 1e4))


def _smoothed(values: np.ndarray, graph: Graph) -> np.ndarray:
    """Over mutual neighbours only, which seldom join a dense segment to a sparse one."""
    is_mutual = graph.distances <= graph.distances[:, -1][graph.indices] * (1 + 1e-6)
    counts = 1 + is_mutual.sum(axis=1)
    for _ in range(_NUM_SMOOTHINGS):
        values = (values + np.sum(values[graph.indices], axis=1, where=is_mutual)) / counts
    return values


def _strays(points: Rows, rest: np.ndarray, graph: Graph, raw: np.ndarray) -> np.ndarray:
    """Points that lie off the dense, flat patch that holds their neighbours."""
    radii = graph.distances[:, -1]
    is_remote = radii > _STRAY_RADIUS * np.median(radii[graph.indices], axis=1)
    suspects = np.flatnonzero(is_remote & (raw < np.log(_FLAT)))
    members = rest[np.column_stack([suspects, graph.indices[suspects]])]
    shares = np.concatenate([[], *map(_share_along_patch, geometry.grams_of(points, members))])
    return suspects[shares < 0.5]


def _share_along_patch(grams: np.ndarray) -> np.ndarray:
    """Of the squared offset from a point to its neighbours' mean, along their principal axes."""
    grams = grams / grams[:, -1:, -1:]
    variances, axes = np.linalg.eigh(geometry.centred(grams))
    offset_squared = grams.mean(axis=(1, 2))
    along = np.einsum("nja,nj->na", axes, grams.mean(axis=2) - offset_squared[:, None])
    is_axis = variances > np.maximum(_FAINT_AXIS * variances[:, -1:], 1e-12)
    return np.sum(along**2 / np.where(is_axis, variances, np.inf), axis=1) / (
        offset_squared + 1e-12
    )


def _above_lowest_segment(levels: np.ndarray, graph: Graph, fewest: float) -> np.ndarray | None:
    """Where segments overlap, their levels blur, but the lower one is still the denser."""
    log_radii = _smoothed(np.log(graph.distances[:, -1]), graph)
    for scores in (levels, (levels + log_radii) / 2):
        for valley in _valleys(scores, fewest):
            is_above = scores > valley
            if np.median(levels[is_above]) - np.median(levels[~is_above]) >= np.log(_LEAST_RATIO):
                return is_above
    return None


def _valleys(scores: np.ndarray, fewest: float) -> list[float]:
    """The deep dips in the scores' density, with enough points on either side, lowest first."""
    step = _BANDWIDTH / 3
    counts = np.bincount(((scores - scores.min()) / step).astype(int))
    density = np.convolve(counts, np.exp(-0.5 * np.linspace(-4, 4, 25) ** 2))[12:-12]
    below = np.cumsum(counts)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    is_dip = (density <= _DEEP_VALLEY * peaks) & (np.minimum(below, len(scores) - below) >= fewest)
    dips = np.flatnonzero(is_dip)
    runs = np.split(dips, np.flatnonzero(np.diff(dips) > 1) + 1)
    return [scores.min() + step * (run[density[run].argmin()] + 1) for run in runs if len(run)]


def _without(
    graph: Graph, is_kept: np.ndarray, points: Rows, rest: np.ndarray
) -> tuple[Graph, np.ndarray]:
    """The graph of the kept points, which are `rest`, and those whose neighbours changed."""
    stale = np.flatnonzero(~is_kept[graph.indices[is_kept]].all(axis=1))
    distances, indices = graph.distances[is_kept], (np.cumsum(is_kept) - 1)[graph.indices[is_kept]]
    if len(stale):
        distances[stale], indices[stale] = knn(take(points, rest), NUM_NEIGHBOURS, queries=stale)
    return Graph(distances, indices), stale
