"""Exact copies, which tie with each other, so that no bound can rule any pair of them out."""

import dataclasses
import hashlib

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.neighbours.problem import Answer, Problem, Solver, joined
from idsam.neighbours.spaces import spaced_sample

# A sample this large shows any set of copies that is large enough to slow the search.
_SAMPLE_ROWS = 256


def row_digests(array: Rows, rows: np.ndarray, rounded_to: type | None = None) -> np.ndarray:
    """16 bytes for each row, which are equal just when the rows are."""
    digests = np.empty(len(rows), "V16")
    for place, block in blocks(array, rows, "Looking for copies"):
        flat = block.reshape(len(block), -1).astype(rounded_to or block.dtype, copy=False)
        if flat.dtype.kind == "f":
            flat = flat + 0  # Turns -0.0 into 0.0.
        digests[place] = [hashlib.sha256(row.data).digest()[:16] for row in flat]
    return digests


def solve_without_surplus(problem: Problem, solve: Solver) -> Answer:
    """Search only the first k + 1 copies of a point: ties go by index, so no later one is found."""
    if not _shows_copies(problem):
        return solve(problem)
    digests = row_digests(problem.space, problem.database)
    order = np.argsort(digests, kind="stable")
    grouped, digests = problem.database[order], digests[order]
    group_starts = np.searchsorted(digests, digests)
    is_surplus = np.arange(len(grouped)) - group_starts > problem.k

    # A surplus copy's own neighbours are the first k copies.
    is_settled = is_surplus & np.isin(grouped, problem.queries)
    firsts = grouped[group_starts[is_settled, None] + np.arange(problem.k)]
    settled = Answer(grouped[is_settled], np.zeros(firsts.shape), firsts)
    rest = dataclasses.replace(
        problem,
        queries=np.setdiff1d(problem.queries, settled.queries, assume_unique=True),
        database=np.sort(grouped[~is_surplus]),
    )
    return joined(problem, [settled, solve(rest)] if len(rest.queries) else [settled])


def _shows_copies(problem: Problem) -> bool:
    sample = problem.space[spaced_sample(problem.space, problem.database, _SAMPLE_ROWS)]
    return len({row.tobytes() for row in sample}) < len(sample)
