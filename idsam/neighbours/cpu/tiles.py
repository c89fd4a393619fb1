"""Which points share a tile, and in which order the tiles meet.

Near points meet first. Each query's reach is then short early, and the screen leaves few pairs.
"""

import numpy as np

_LEAF = 128
_SAMPLE_ROWS = 128


def local_order(coordinates: np.ndarray, tile_rows: int) -> np.ndarray:
    """The points, split again and again across their widest direction, at the edges of tiles."""
    order, pending = np.arange(len(coordinates)), [(0, len(coordinates))]
    while pending:
        start, stop = pending.pop()
        if stop - start <= _LEAF:
            continue
        points = coordinates.take(order[start:stop], axis=0)
        order[start:stop] = order[start:stop][np.argsort(points @ _widest_direction(points))]
        unit = tile_rows if stop - start > tile_rows else _LEAF
        middle = start + max(1, round((stop - start) / unit / 2)) * unit
        pending += [(start, middle), (middle, stop)]
    return order


def _widest_direction(points: np.ndarray) -> np.ndarray:
    sample = points[:: 1 + len(points) // _SAMPLE_ROWS].astype(np.float64)
    sample -= sample.sum(axis=0) / len(sample)
    scatter = sample.T @ sample
    direction = scatter @ (scatter @ scatter[scatter.diagonal().argmax()])
    return (direction / (np.abs(direction).max() or 1)).astype(np.float32)


def nearest_first(asking: np.ndarray, answering: np.ndarray) -> np.ndarray:
    """For each of some tiles' centres, the other tiles from the nearest to the farthest."""
    return np.argsort(np.vecdot(answering, answering) - 2 * asking @ answering.T, kind="stable")


def turns(ranking: np.ndarray, is_same: bool) -> list[tuple[int, int]]:
    """Every pair of tiles once, by turns in which no tile comes twice, so that no thread waits.

    `ranking` is what `nearest_first` gives. With `is_same`, both sides are the same tiles.
    """
    ranks = np.argsort(ranking)
    if is_same:
        ranks = np.where(np.eye(len(ranks), dtype=bool), -1, np.minimum(ranks, ranks.T))
    a, b = np.triu_indices(len(ranks)) if is_same else np.indices(ranks.shape).reshape(2, -1)
    by_rank = np.argsort(ranks[a, b], kind="stable")
    pairs = list(zip(a[by_rank].tolist(), b[by_rank].tolist(), strict=True))
    busy_a = [0] * ranks.shape[0]  # For each tile, a bit for each turn in which it is taken.
    busy_b = busy_a if is_same else [0] * ranks.shape[1]
    turn_of = {}
    for left, right in pairs:
        taken = busy_a[left] | busy_b[right]
        turn_of[left, right] = first_free = ~taken & (taken + 1)
        busy_a[left] |= first_free
        busy_b[right] |= first_free
    return sorted(pairs, key=turn_of.__getitem__)
