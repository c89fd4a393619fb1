"""How the points of a neighbourhood link up.

Where a shape turns sharply from each point to the next, angles and variances show many directions.
Which point is nearer to which still shows a curve as a chain, and a surface as a mesh.
"""

from typing import Any

import numpy as np

from idsam.dimension import geometry

_SIZES = (2, 4, 8, 20)  # Of the neighbourhoods whose pairs are compared.
_SLACK = 1 + 1e-5  # Keeps equal distances equal, however they were rounded.


def chain_statistics(grams: np.ndarray) -> dict[str, Any]:
    """From the products of a point and its neighbours, in the order of their distance from it."""
    lengths = geometry.squared_lengths(grams)
    squared = np.maximum(lengths[:, :, None] + lengths[:, None, :] - 2 * grams, 1e-20)
    to_first, to_second, between = squared[:, 0, 1], squared[:, 0, 2], squared[:, 1, 2]
    cosines = (to_first + to_second - between) / (2 * np.sqrt(to_first * to_second))
    cosines, log_ratios = cosines.clip(-1, 1), np.log(to_second / to_first) / 2
    edges, hops, degrees = _minimum_spanning_trees(squared)
    log_edges = np.log(edges) / 2  # The neighbourhood's radius is 1.
    return {
        "nearest_two": [cosines.mean(), cosines.std(), np.log(np.median(log_ratios) + 0.003)],
        "close_pairs": [_close_pairs(squared[:, : size + 1, : size + 1]) for size in _SIZES],
        "tree_degrees": [np.mean(degrees == 1), np.mean(degrees == 2), np.mean(degrees > 3)],
        "tree_depth": [np.log(hops.max(axis=1)).mean(), np.log(hops.mean(axis=1)).mean()],
        "tree_edges": [np.median(log_edges), np.log(log_edges.std(axis=1).mean() + 0.01)],
    }


def _close_pairs(squared: np.ndarray) -> float:
    """The share of pairs of neighbours that are nearer to each other than one is to the centre."""
    radii = squared[:, 0, 1:]
    reach = np.maximum(radii[:, :, None], radii[:, None, :])
    return float(geometry.pairs(squared[:, 1:, 1:] * _SLACK < reach).mean())


def _minimum_spanning_trees(squared: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By Prim's method: the edges' squared lengths, and each point's hops and degree."""
    count, size, _ = squared.shape
    each, edges = np.arange(count), np.empty((count, size - 1))
    parents, hops, degrees = np.zeros((3, count, size), int)
    gaps, is_out = squared[:, 0].copy(), np.tile(np.arange(size) > 0, (count, 1))
    for step in range(size - 1):
        added = np.where(is_out, gaps, np.inf).argmin(axis=1)
        parent, edges[:, step] = parents[each, added], gaps[each, added]
        is_out[each, added], hops[each, added] = False, hops[each, parent] + 1
        degrees[each, added] += 1
        degrees[each, parent] += 1
        from_added = squared[each, added]
        parents = np.where(from_added * _SLACK < gaps, added[:, None], parents)
        gaps = np.minimum(gaps, from_added)
    return edges, hops, degrees
