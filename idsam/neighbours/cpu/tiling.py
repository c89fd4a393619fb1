"""How the points are cut into tiles, and in which order the tiles meet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from idsam.common.errors import InputError
from idsam.common.sizes import format_bytes, rounded_up
from idsam.neighbours.cpu.sketch import Sketches, num_directions

_MAX_TILE_ROWS = 2048
_MIN_TILE_ROWS = 32
_ROUND_TILE_ROWS = 128  # Round sizes are compiled less often.
_ORDERING_DIRECTIONS = 32
_STAGE_TILE_PAIRS = (48, 2048)  # The fewest that repay a choice, and the most.


@dataclass(frozen=True)
class Tiling:
    tile_rows: int
    is_resident: bool  # All tiles stay in memory; otherwise they are read again for each tile pair.
    basis_rows: int  # How many points the basis may be fitted on.
    directions: int  # Of the longest sketch.


def plan_tiling(
    num_points: int, num_queries: int, num_features: int, itemsize: int, k: int, budget: int
) -> Tiling:
    """The largest tiles that keep the whole search within `budget` bytes."""
    row_bytes = num_features * itemsize

    def held_throughout(directions: int) -> int:
        sketch_bytes = 4 * (directions + 1)
        basis_bytes = 4 * num_features * min(directions, num_points)
        # A neighbour takes about 32 bytes in the shortlist, and fewer on the way out.
        return num_points * (2 * sketch_bytes + 64) + num_queries * k * 32 + basis_bytes

    # Longer sketches give the search more choice, where there is room for them.
    longer, shorter = num_directions(num_features, 2), num_directions(num_features, 6)
    directions = longer if held_throughout(longer) <= budget // 4 else shorter
    fixed = held_throughout(directions)

    def working(rows: int) -> int:
        # Two tiles in use and one being read, their copies inside a kernel, and the products.
        return 5 * rows * row_bytes + 32 * rows * rows

    sizes = range(_MAX_TILE_ROWS, _MIN_TILE_ROWS - 1, -_MIN_TILE_ROWS)
    rows = next((rows for rows in sizes if fixed + working(rows) <= budget), None)
    if rows is None:
        raise InputError(
            f"A search for {k} neighbours of {num_queries:,} among {num_points:,} points needs "
            f"at least {format_bytes(fixed + working(_MIN_TILE_ROWS))}, and the memory budget is "
            f"{format_bytes(budget)}. Raise the budget, lower k, or use anchors or a sample."
        )
    # Even tiles waste no work on padding.
    num_tiles = math.ceil(num_points / rows)
    even_rows = math.ceil(num_points / num_tiles)
    rows = min(rows, rounded_up(even_rows, _ROUND_TILE_ROWS))
    is_resident = fixed + 2 * working(rows) + (num_points + num_queries) * row_bytes <= budget
    return Tiling(rows, is_resident, 2 * rows, directions)


def local_tiles(ids: np.ndarray, sketches: Sketches | None, size: int) -> Iterator[np.ndarray]:
    """Cut `ids` into tiles of nearby points, by repeated splits across the widest direction."""
    if len(ids) <= size:
        yield np.sort(ids)
        return
    if sketches is not None:
        leading = sketches.values[ids, :_ORDERING_DIRECTIONS]
        sample = leading[:: 1 + len(ids) // 2048].astype(np.float64)
        sample -= sample.mean(axis=0)
        widest = np.linalg.eigh(sample.T @ sample)[1][:, -1].astype(np.float32)
        ids = ids[np.argsort(leading @ widest)]
    num_tiles = math.ceil(len(ids) / size)
    middle = num_tiles // 2 * size  # So that only the very last tile is short.
    yield from local_tiles(ids[:middle], sketches, size)
    yield from local_tiles(ids[middle:], sketches, size)


def schedule(
    tiles: list[np.ndarray],
    num_asking: int,
    queries_answer: bool,
    sketches: Sketches | None,
    tiling: Tiling,
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of tiles: the pair that opens each of the first `num_asking`, then all the others.

    Near tiles meet first, so limits tighten early.
    """
    asking, gaps = np.arange(num_asking), np.zeros((num_asking, len(tiles)))
    if sketches is not None:
        centres = [sketches.values[ids].mean(axis=0) for ids in tiles]
        gaps = cdist(centres[:num_asking], centres)
    is_due = np.triu(np.ones(gaps.shape, bool))
    if queries_answer:
        partners = asking
    else:
        is_due[:, asking] = False
        sizes = np.array([len(ids) for ids in tiles]) * is_due[0]
        partners = np.where(sizes == sizes.max(), gaps, np.inf).argmin(axis=1)
    is_due[asking, partners] = False
    a, b = np.nonzero(is_due)
    # When tiles are read from disk, staying with one of them halves the reading.
    order = np.argsort(gaps[a, b]) if tiling.is_resident else np.lexsort((gaps[a, b], a))
    return np.column_stack([asking, partners]), np.column_stack([a, b])[order]


def stages(tile_pairs: np.ndarray) -> list[np.ndarray]:
    """Runs of tile pairs that are alike enough to be screened in the same way."""
    count = max(
        len(tile_pairs) // _STAGE_TILE_PAIRS[1], min(8, len(tile_pairs) // _STAGE_TILE_PAIRS[0])
    )
    return np.array_split(tile_pairs, max(1, count)) if len(tile_pairs) else []
