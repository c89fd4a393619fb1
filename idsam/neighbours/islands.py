"""Groups of points that lie very far from the rest, as a fill value such as -9999 makes them.

On a scale that spans such a gap, no screen can tell a group's points apart, so no pair is ruled
out. Each group is therefore searched alone, with a centre and a scale of its own.
"""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np

from idsam.common.threads import in_threads, slices
from idsam.neighbours.problem import Answer, Problem, Solver, joined
from idsam.neighbours.spaces import Space, spaced_sample

# Everything else is this many times as far from an island's middle as its own farthest point.
# Above 3, the triangle inequality keeps every neighbour on the island.
_ISOLATION = 8
_SMALLEST_SHARE = 1 / 32  # A smaller group costs little, even if all its pairs are measured.
_PIVOTS, _SAMPLE_ROWS = 16, 256
_FEW_QUERIES = 8  # Finding an island costs about as much as measuring all pairs of so many.


def solve_by_island(problem: Problem, solve: Solver, minds_outliers: bool) -> Answer:
    """Without `minds_outliers`, only a gap that shows in a sample is looked for."""
    islands = _islands(problem, minds_outliers)
    if (first := next(islands, None)) is None:
        return solve(problem)
    return joined(problem, _answers(problem, itertools.chain([first], islands), solve))


def _answers(problem: Problem, islands: Iterator[np.ndarray], solve: Solver) -> Iterator[Answer]:
    remaining = problem.queries
    for island in islands:
        queries = np.intersect1d(remaining, island)
        database = np.intersect1d(problem.database, island)
        if len(queries) and len(database) > problem.k:
            yield solve(Problem(problem.space, queries, database, problem.k))
            remaining = np.setdiff1d(remaining, queries, assume_unique=True)
    if len(remaining):
        yield solve(dataclasses.replace(problem, queries=remaining))


def _islands(problem: Problem, minds_outliers: bool) -> Iterator[np.ndarray]:
    """The members of one island after another, until no more are found."""
    space = problem.space
    if space.dtype.itemsize == 1 or len(problem.queries) <= _FEW_QUERIES:
        return
    members = unplaced = problem.members
    smallest = max(problem.k + 1, int(len(members) * _SMALLEST_SHARE))
    sample = spaced_sample(space, members, _SAMPLE_ROWS)
    smallest_in_sample = max(2, smallest * len(sample) // len(members))
    while len(unplaced) >= smallest:
        pivot = _dense_place(space, unplaced)
        if not minds_outliers and _around(pivot, space, sample, smallest_in_sample) is None:
            return
        if (island := _around(pivot, space, members, smallest)) is None:
            return
        yield island
        unplaced = np.setdiff1d(unplaced, island, assume_unique=True)


def _dense_place(space: Space, ids: np.ndarray) -> np.ndarray:
    """The point with the closest few neighbours is unlikely to be in a small group."""
    sample = space.scaled(spaced_sample(space, ids, _PIVOTS))
    few = sample[:, :: 1 + space.shape[1] // 64]
    distances = np.linalg.norm(few[:, None] - few, axis=2)
    return sample[np.sort(distances, axis=1)[:, :4].sum(axis=1).argmin()]


def _around(pivot: np.ndarray, space: Space, ids: np.ndarray, smallest: int) -> np.ndarray | None:
    """Those of `ids` that make an island around the pivot."""
    reaches = np.empty(len(ids))

    def measure(part: slice) -> None:
        gaps = space.scaled(ids[part])
        gaps -= pivot
        reaches[part] = np.sqrt(np.einsum("nd,nd->n", gaps, gaps))

    in_threads(measure, slices(len(ids), max(1, 2**19 // space.shape[1])), "Looking for gaps")
    ascending = np.sort(reaches)[smallest - 1 :]
    is_gap = ascending[1:] > _ISOLATION * (ascending[:-1] + space.rounding_error)
    return ids[reaches <= ascending[:-1][is_gap][0]] if is_gap.any() else None
