"""Pairs of points that lie far closer together than either does to its other neighbours."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree

_K = 12
_MAX_REFERENCES = 8192  # The points among which a k-th neighbour is sought.
_SEARCHED_COMPONENTS = 16


def near_pairs(
    points: np.ndarray,
    max_ratio: float,
    true_gaps: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 2) pairs, and the ratio of each one's distance to that of their k-th neighbours.

    `true_gaps` gives the distances of some pairs, where the points show only a lower bound.
    """
    points = points - points.mean(axis=0)
    references = points[np.random.default_rng(0).permutation(len(points))[:_MAX_REFERENCES]]
    typical = np.median(_reach(references[:256], references))
    # A tree is quick in few dimensions, and the main components hold little of a copy's noise.
    components = np.linalg.eigh(references.T @ references)[1][:, -_SEARCHED_COMPONENTS:]
    tree = KDTree(points @ components)
    _, found = tree.query(tree.data, _K, distance_upper_bound=max_ratio * typical / 2, workers=-1)
    first, rank = np.nonzero((found < len(points)) & (found != np.arange(len(points))[:, None]))
    pairs = np.column_stack([first, found[first, rank]])
    reach, involved = np.zeros(len(points)), np.unique(pairs)
    reach[involved] = _reach(points[involved], references)
    parts = np.array_split(pairs, 1 + len(pairs) // 2**16)
    gaps = np.concatenate(list(map(true_gaps or partial(_gaps, points), parts)))
    reach = reach[pairs].min(axis=1)
    is_near = gaps < max_ratio * reach
    return pairs[is_near], gaps[is_near] / reach[is_near]


def _gaps(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)


def _reach(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The distance from each point to its k-th nearest reference."""
    k, norms = min(_K, len(references) - 1), np.square(references).sum(axis=1)
    squares = [
        np.partition(norms - 2 * part @ references.T, k)[:, k] + np.square(part).sum(axis=1)
        for part in np.array_split(points, 1 + len(points) // 1024)
    ]
    return np.sqrt(np.concatenate(squares).clip(0))
