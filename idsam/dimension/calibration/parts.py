"""The parts of a data set that differ in their dimension, each with its conclusion."""

import itertools
from typing import NamedTuple

import numpy as np

from idsam.common.arrays import take
from idsam.dimension.calibration import network
from idsam.dimension.calibration.folding import ROUGHLY, narrowed
from idsam.dimension.calibration.readings import Conclusion, conclude
from idsam.dimension.calibration.scales import (
    Ruler,
    Thinning,
    representatives,
    sample_of_whole,
    thinnings,
)
from idsam.dimension.calibration.segments import Graph, find_segments
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import Views, views_of
from idsam.dimension.nearest import Nearest
from idsam.neighbours.knn import knn

_POINTS, _VALUES = (2**13, 2**16), 2**28  # The finest scale has fewer points, the wider they are.
_CENTRES, _DISTANCES = 160, 2**23
_SURVEYED = 10_000
_DISTINCT, _FAR_APART = 1.2, 1.3  # Factors between the dimensions of parts.


class Survey(NamedTuple):
    """Some candidates' segments, and what the queries take from the nearest of those."""

    candidates: np.ndarray
    segments: np.ndarray
    query_segments: np.ndarray
    query_levels: np.ndarray


class Part(NamedTuple):
    segments: list[int]
    queries: np.ndarray
    views: Views
    sizes: list[int]  # The number of points at each scale.
    conclusion: Conclusion


def survey_of(nearest: Nearest) -> Survey:
    """Of all candidates if the search has found their neighbours, and else of a sample."""
    count, queries = nearest.num_candidates, np.arange(len(nearest.centres))
    if np.array_equal(nearest.centres, np.arange(count)):
        points = narrowed(nearest.points(queries, queries[:0]), nearest.max_bytes, ROUGHLY)
        labels, levels = find_segments(points, Graph(nearest.distances, nearest.indices))
        return Survey(queries, labels, labels, levels)
    candidates = np.sort(
        np.random.default_rng(0).choice(count, min(count, _SURVEYED), replace=False)
    )
    points = narrowed(nearest.points(candidates, queries), nearest.max_bytes, ROUGHLY)
    surveyed, asked = np.split(take(points, np.arange(len(points))), [len(candidates)])
    labels, levels = find_segments(surveyed, Graph(*knn(surveyed, NUM_NEIGHBOURS)))
    closest = knn(asked, 1, reference=surveyed)[1][:, 0]
    return Survey(candidates, labels, labels[closest], levels[closest])


def find_parts(nearest: Nearest, survey: Survey) -> list[Part]:
    """The largest first. Segments are joined unless their dimensions surely differ."""
    segments = np.unique(survey.query_segments).tolist()
    parts = [_part(nearest, survey, [each]) for each in segments]
    while True:
        parts.sort(key=lambda part: part.conclusion.readings[0].value)
        groups = [list(parts[0].segments)]
        for lower, higher in itertools.pairwise(parts):
            if _differ(lower, higher):
                groups.append([])
            groups[-1] += higher.segments
        if len(groups) == len(parts):
            return sorted(parts, key=lambda part: -len(part.queries))
        known = {tuple(part.segments): part for part in parts}
        parts = [known.get(tuple(each)) or _part(nearest, survey, each) for each in groups]


def look_across_scales(
    nearest: Nearest, queries: np.ndarray, candidates: np.ndarray
) -> tuple[Views, list[Thinning]]:
    """Around some of those queries, among some of those candidates."""
    count = min(len(candidates), np.clip(_VALUES // nearest.num_features, *_POINTS))
    queries = queries[
        representatives(nearest.distances[queries], min(_CENTRES, _DISTANCES // count))
    ]
    candidates = np.sort(np.random.default_rng(0).choice(candidates, count, replace=False))
    points = narrowed(nearest.points(candidates, queries), nearest.max_bytes)
    centres = count + np.arange(len(queries))
    ruler = Ruler(points, centres)
    distances = ruler.pairwise_distances(centres, np.arange(count))
    # What is nearer than a centre's nearest neighbour is the centre itself.
    distances[distances < nearest.distances[queries, :1] / ruler.unit / 2] = np.inf
    scales = thinnings(ruler, distances)
    return views_of(points, centres, scales, sample_of_whole(distances, scales)), scales


def _part(nearest: Nearest, survey: Survey, segments: list[int]) -> Part:
    queries = np.flatnonzero(np.isin(survey.query_segments, segments))
    is_member = np.isin(survey.segments, segments)
    candidates = (
        np.arange(nearest.num_candidates) if is_member.all() else survey.candidates[is_member]
    )
    views, scales = look_across_scales(nearest, queries, candidates)
    conclusion = conclude(
        network.beliefs_about(views, network.shipped_ensemble()), nearest.num_features
    )
    return Part(segments, queries, views, [len(each.kept) for each in scales], conclusion)


def _differ(lower: Part, higher: Part) -> bool:
    """A few points of a neighbouring part widen an interval, so one sharp interval is enough."""
    a, b = lower.conclusion.readings[0], higher.conclusion.readings[0]
    if a.holds and b.holds and _FAR_APART * a.value <= b.value:
        return a.interval[1] < b.value or a.value < b.interval[0]
    return a.interval[1] < b.interval[0] and _DISTINCT * a.value <= b.value
