"""How the points are cut into tiles, and in which order the tiles meet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from idsam.common.errors import InputError
from idsam.common.sizes import format_bytes
from idsam.neighbours.sketch import num_directions

_MAX_TILE_ROWS = 2048
_MIN_TILE_ROWS = 32
_ROUND_TILE_ROWS = 128  # Round sizes are compiled less often.
_ORDERING_DIRECTIONS = 32


@dataclass(frozen=True)
class Tiling:
    tile_rows: int
    is_resident: bool  # All tiles stay in memory; otherwise they are read again for each meeting.
    basis_rows: int  # How many points the basis may be fitted on.


def plan_tiling(
    num_points: int, num_queries: int, num_features: int, itemsize: int, k: int, budget: int
) -> Tiling:
    """The largest tiles that keep the whole search within `budget` bytes."""
    directions, row_bytes = num_directions(num_features), num_features * itemsize
    sketch_bytes = 4 * (directions + 1)
    basis_bytes = 4 * num_features * min(directions, num_points)
    # A neighbour takes 16 bytes in the shortlist, and 16 more on the way out.
    fixed = num_points * (2 * sketch_bytes + 64) + num_queries * k * 32 + basis_bytes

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
    return Tiling(rows, is_resident, 2 * rows)


def rounded_up(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def local_tiles(ids: np.ndarray, sketches: np.ndarray | None, size: int) -> Iterator[np.ndarray]:
    """Cut `ids` into tiles of nearby points, by repeated splits across the widest direction."""
    if len(ids) <= size:
        yield np.sort(ids)
        return
    if sketches is not None:
        leading = sketches[ids, :_ORDERING_DIRECTIONS]
        sample = leading[:: 1 + len(ids) // 2048].astype(np.float64)
        sample -= sample.mean(axis=0)
        widest = np.linalg.eigh(sample.T @ sample)[1][:, -1].astype(np.float32)
        ids = ids[np.argsort(leading @ widest)]
    num_tiles = math.ceil(len(ids) / size)
    middle = num_tiles // 2 * size  # So that only the very last tile is short.
    yield from local_tiles(ids[:middle], sketches, size)
    yield from local_tiles(ids[middle:], sketches, size)


def tile_gaps(a: list[np.ndarray], b: list[np.ndarray], sketches: np.ndarray | None) -> np.ndarray:
    """Distances between the tiles' centres. Near tiles meet first, so limits tighten early."""
    if sketches is None:
        return np.zeros((len(a), len(b)))
    centres_a, centres_b = ([sketches[ids].mean(axis=0) for ids in tiles] for tiles in (a, b))
    return cdist(centres_a, centres_b)
