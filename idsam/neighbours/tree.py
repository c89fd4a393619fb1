"""The search for few points, or few features. A KD-tree proposes, and exact distances decide."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from idsam.common.arrays import blocks
from idsam.common.progress import progress
from idsam.neighbours.task import Answer, Task, joined, nearest_listed

_MAX_FEATURES = 8  # With more, a tree visits too many of its leaves to beat the tiles.
# So many differences are taken sooner than the tiles' kernels are compiled.
_FEW_DIFFERENCES = 2**28
_PROPOSALS_AT_ONCE = 2**17
# The tree's own distances differ from the exact ones by far less than this share.
_ROUNDING = 1e-6


def is_quicker(task: Task) -> bool:
    """Whether a tree is likely to beat the tiles."""
    num_points, num_features = task.space.shape
    return num_features <= _MAX_FEATURES or num_points**2 * num_features <= _FEW_DIFFERENCES


def bytes_needed(task: Task) -> int:
    """The points in float64 with the tree's nodes, the answer, and one batch of proposals."""
    per_point = 8 * task.space.shape[1] + 64
    proposals = min(_PROPOSALS_AT_ONCE, len(task.queries) * len(task.candidates))
    return len(task.candidates) * per_point + len(task.queries) * task.k * 16 + proposals * 96


def solve_by_tree(task: Task) -> Answer:
    points = np.empty((len(task.candidates), task.space.shape[1]))
    for place, block in blocks(task.space, task.candidates, "Reading"):
        points[place] = block
    return joined(task, _answers(task, KDTree(points)))


def _answers(task: Task, tree: KDTree) -> Iterator[Answer]:
    """Ask for more and more proposals, until no tie for the last place can have been left out."""
    # In the order of the tree's leaves, one query finds what the last one read still in the cache.
    by_leaf = task.candidates[tree.indices]
    pending = by_leaf[np.isin(by_leaf, task.queries)]
    pending = pending if len(pending) else task.queries
    width = task.k + 2  # The query itself may be one, and one more shows the gap after the last.
    with progress(None, "Searching", total=len(pending), unit="row") as bar:
        while len(pending):
            width, unsettled = min(width, tree.n), []
            step = max(1, _PROPOSALS_AT_ONCE // width)
            for start in range(0, len(pending), step):
                answer, is_settled = _propose(task, tree, pending[start : start + step], width)
                yield answer.where(is_settled)
                unsettled.append(answer.queries[~is_settled])
                bar.update(int(is_settled.sum()))
            pending, width = np.concatenate(unsettled), 2 * width


def _propose(
    task: Task, tree: KDTree, queries: np.ndarray, width: int
) -> tuple[Answer, np.ndarray]:
    """The best of `width` proposals for each query, and whether they are sure to be its nearest."""
    rough, proposed = tree.query(task.space[queries], k=range(1, width + 1), workers=-1)
    answer = nearest_listed(task, queries, task.candidates[proposed])
    has_gap = rough[:, -1] ** 2 * (1 - _ROUNDING) > answer.squared[:, -1]
    return answer, has_gap | (width == tree.n)
