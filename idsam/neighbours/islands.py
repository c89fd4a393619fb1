"""Groups of points that lie very far from the rest, as a fill value such as -9999 makes them.

On a scale that spans such a gap, float32 cannot tell a group's points apart, so no pair is ruled
out. Each group is therefore searched alone, with a centre and a scale of its own.
"""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from idsam.common.arrays import blocks
from idsam.neighbours.points import choose_encoding, spaced_sample
from idsam.neighbours.problem import Answer, Problem, Solver, joined, nearest_listed

# Everything else is this many times as far from an island's middle as its own farthest point.
# Above 3, the triangle inequality keeps every neighbour on the island.
_ISOLATION = 8
_SMALLEST_SHARE = 1 / 32  # A smaller group costs little, even if all its pairs are measured.
_SAMPLE_ROWS = 64
_FEW_QUERIES = 8  # So few are measured against everything sooner than tiles are made for them.


class Pivot(NamedTuple):
    """A point in a dense place."""

    point: np.ndarray
    spacing: float  # The distance to its nearest different point in a small sample.


def solve_by_island(problem: Problem, solve: Solver) -> Answer:
    islands = _islands(problem)
    if (first := next(islands, None)) is None:
        return solve(problem)
    return joined(problem, _answers(problem, itertools.chain([first], islands), solve))


def _answers(problem: Problem, islands: Iterator[np.ndarray], solve: Solver) -> Iterator[Answer]:
    remaining = problem.queries
    for island in islands:
        queries = np.intersect1d(remaining, island)
        database = np.intersect1d(problem.database, island)
        if len(queries) and len(database) > problem.k:
            encoding = choose_encoding(problem.space, island)
            yield solve(Problem(problem.space, encoding, queries, database, problem.k))
            remaining = np.setdiff1d(remaining, queries, assume_unique=True)
    if len(remaining) > _FEW_QUERIES:
        yield solve(dataclasses.replace(problem, queries=remaining))
    else:
        yield from (
            nearest_listed(problem, one, problem.database[None]) for one in remaining[:, None]
        )


def _islands(problem: Problem) -> Iterator[np.ndarray]:
    """The members of one island after another, until no more are found."""
    if problem.encoding.is_exact:
        return
    members = unplaced = problem.members
    smallest = max(problem.k + 1, int(len(members) * _SMALLEST_SHARE))
    while len(unplaced) >= smallest:
        island = _island_around(_pivot(problem, unplaced), problem, members, smallest)
        if island is None:
            return
        yield island
        unplaced = np.setdiff1d(unplaced, island, assume_unique=True)


def _pivot(problem: Problem, ids: np.ndarray) -> Pivot:
    sample = problem.space[spaced_sample(problem.space, ids, _SAMPLE_ROWS)].astype(np.float64)
    distances = cdist(sample, sample)
    # The point with the closest few neighbours is unlikely to be in a small group.
    densest = np.sort(distances, axis=1)[:, :4].sum(axis=1).argmin()
    apart = distances[densest][distances[densest] > 0]
    return Pivot(sample[densest], apart.min() if len(apart) else 0)


def _island_around(
    pivot: Pivot, problem: Problem, members: np.ndarray, smallest: int
) -> np.ndarray | None:
    if problem.encoding.spread < _ISOLATION * pivot.spacing:  # No feature has room for a gap.
        return None
    reaches = np.empty(len(members))
    for place, block in blocks(problem.space, members, "Looking for gaps"):
        reaches[place] = cdist(block, pivot.point[None])[:, 0]
    ascending = np.sort(reaches)[smallest - 1 :]
    before_gaps = ascending[:-1][ascending[1:] > _ISOLATION * ascending[:-1]]
    return members[reaches <= before_gaps[0]] if len(before_gaps) else None
