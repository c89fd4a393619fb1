"""The search for few points, or few features: a KD-tree's candidates, measured exactly."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from idsam.common.arrays import blocks
from idsam.common.progress import progress
from idsam.neighbours.problem import Answer, Problem, joined, nearest_listed

_MAX_FEATURES = 8  # With more, a tree visits too many of its leaves to beat the tiles.
# So many differences are taken sooner than the tiles' kernels are compiled.
_FEW_DIFFERENCES = 2**28
_CANDIDATES_AT_ONCE = 2**17
# The tree's own distances differ from the exact ones by far less than this share.
_ROUNDING = 1e-6


def is_quicker(problem: Problem) -> bool:
    """Whether a tree is likely to beat the tiles."""
    num_points, num_features = problem.space.shape
    return num_features <= _MAX_FEATURES or num_points**2 * num_features <= _FEW_DIFFERENCES


def bytes_needed(problem: Problem) -> int:
    """The points in float64 with the tree's nodes, the answer, and one batch of candidates."""
    per_point = 8 * problem.space.shape[1] + 64
    candidates = min(_CANDIDATES_AT_ONCE, len(problem.queries) * len(problem.database))
    return (
        len(problem.database) * per_point + len(problem.queries) * problem.k * 16 + candidates * 96
    )


def solve_by_tree(problem: Problem) -> Answer:
    points = np.empty((len(problem.database), problem.space.shape[1]))
    for place, block in blocks(problem.space, problem.database, "Reading"):
        points[place] = block
    return joined(problem, _answers(problem, KDTree(points)))


def _answers(problem: Problem, tree: KDTree) -> Iterator[Answer]:
    """Ask for more and more candidates, until no tie for the last place can have been left out."""
    # In the order of the tree's leaves, one query finds what the last one read still in the cache.
    by_leaf = problem.database[tree.indices]
    pending = by_leaf[np.isin(by_leaf, problem.queries)]
    pending = pending if len(pending) else problem.queries
    width = problem.k + 2  # The query itself may be one, and one more shows the gap after the last.
    with progress(None, "Searching", total=len(pending), unit="row") as bar:
        while len(pending):
            width, unsettled = min(width, tree.n), []
            step = max(1, _CANDIDATES_AT_ONCE // width)
            for start in range(0, len(pending), step):
                answer, is_settled = _list_candidates(
                    problem, tree, pending[start : start + step], width
                )
                yield answer.where(is_settled)
                unsettled.append(answer.queries[~is_settled])
                bar.update(int(is_settled.sum()))
            pending, width = np.concatenate(unsettled), 2 * width


def _list_candidates(
    problem: Problem, tree: KDTree, queries: np.ndarray, width: int
) -> tuple[Answer, np.ndarray]:
    """The best of `width` candidates for each query, and whether they are surely its nearest."""
    rough, listed = tree.query(problem.space[queries], k=range(1, width + 1), workers=-1)
    answer = nearest_listed(problem, queries, problem.database[listed])
    has_gap = rough[:, -1] * (1 - _ROUNDING) - problem.space.blur > np.sqrt(answer.squared[:, -1])
    return answer, has_gap | (width == tree.n)
