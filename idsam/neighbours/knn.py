"""Exact k nearest neighbours: the checks, and the choice between the two paths."""

import dataclasses
import logging
from typing import Any

import jax
import numpy as np

from idsam.common.arrays import Rows, is_mapped, materialise, row_size
from idsam.common.errors import InputError, check_choice
from idsam.common.sizes import memory_budget_bytes
from idsam.data.in_memory import as_rows
from idsam.neighbours import sketch
from idsam.neighbours.points import Points, inspect
from idsam.neighbours.search import Pruning, Search
from idsam.neighbours.tiling import Layout, plan_layout

log = logging.getLogger(__name__)

PATHS = ("auto", "pruned", "dense")
# Measuring a pair alone costs about as much as this many pairs inside a matrix product.
_LONE_PAIR_COST = 25
_PROBE_ROWS = 512


class TooFewPointsError(InputError):
    """There are no more distinct points than neighbours asked for."""


def knn(
    x: Any,
    k: int = 20,
    *,
    queries: Any = None,
    memory_budget: int | str | None = None,
    path: str = "auto",
    block_size: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the `k` nearest other rows of each row, exactly.

    Args:
        x: An (n, ...) array of integers or floats: NumPy, memory-mapped or JAX.
        k: The number of neighbours, below n.
        queries: Indices of the rows to ask about; by default all. Neighbours come from all of `x`.
        memory_budget: Working memory, in bytes or as "2GB"; by default a quarter of the RAM.
        path: "pruned" or "dense" overrides the choice made from a sample. The answer is the same.
        block_size: Rows per tile; by default as many as suit the budget.

    Returns:
        Euclidean distances (float64) and row indices, both (queries, k): ascending, ties by index.

    >>> knn([[0, 0], [3, 4], [9, 12]], k=1)[0].ravel().tolist()
    [5.0, 5.0, 10.0]
    """
    array, budget = as_rows(x), memory_budget_bytes(memory_budget)
    check_choice("path", path, PATHS)
    if block_size is not None and block_size < 1:
        raise InputError(f"block_size is {block_size}; it must be at least 1.")
    check_feasible(array, len(array), len(array) if queries is None else 1, k, budget)
    rows = np.arange(len(array))
    if queries is None:
        return search_rows(array, rows, rows, k, budget, path, block_size)
    asked = np.asarray(queries)
    is_valid = asked.ndim == 1 and asked.size and asked.dtype.kind in "ui"
    if not is_valid or asked.min() < 0 or asked.max() >= len(array):
        raise InputError(f"queries must be a list of row indices from 0 to {len(array) - 1}.")
    distinct, place = np.unique(asked.astype(np.int64), return_inverse=True)
    distances, indices = search_rows(array, rows, distinct, k, budget, path, block_size)
    return distances[place], indices[place]


def search_rows(
    array: Rows,
    rows: np.ndarray,
    queries: np.ndarray,
    k: int,
    budget: int,
    path: str = "auto",
    block_size: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Search among `array[rows]`. The queries and the answer are positions in `rows`."""
    check_feasible(array, len(rows), len(queries), k, budget)
    size = len(rows) * row_size(array) * array.dtype.itemsize
    # Floats are read again for every close pair, which is much faster from memory.
    is_worth_loading = is_mapped(array) and array.dtype != np.uint8 and size <= budget // 4
    if is_worth_loading or not isinstance(array, np.ndarray):
        array, rows = materialise(array, rows, budget // 4), np.arange(len(rows))
        budget -= 0 if is_mapped(array) else size
    points = inspect(array, rows)
    layout = _layout(len(rows), len(queries), row_size(array), points.dtype.itemsize, k, budget)
    if block_size is not None:
        layout = dataclasses.replace(layout, tile_rows=min(block_size, len(rows)))
    sketches, pruning = _choose_path(points, len(queries), layout, path)
    log.debug("%s search, %s", "Pruned" if pruning else "Dense", layout)
    return Search(points, queries, k, layout, sketches, pruning).run()


def check_feasible(array: Rows, num_points: int, num_queries: int, k: int, budget: int) -> None:
    """Refuse an impossible search before any data is read."""
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k is {k!r}; it must be a whole number, at least 1.")
    if k >= num_points:
        raise TooFewPointsError(
            f"k={k} needs at least {k + 1} distinct points, but n={num_points}. "
            "Lower k, or give more data."
        )
    _layout(num_points, num_queries, row_size(array), 1, k, budget)


def _layout(
    num_points: int, num_queries: int, features: int, itemsize: int, k: int, budget: int
) -> Layout:
    directions = sketch.num_directions(features)
    return plan_layout(
        num_points,
        num_queries,
        k=k,
        row_bytes=features * itemsize,
        sketch_bytes=4 * (directions + 1),
        basis_bytes=4 * features * min(directions, num_points),
        budget=budget,
    )


def _choose_path(
    points: Points, num_queries: int, layout: Layout, path: str
) -> tuple[np.ndarray | None, Pruning | None]:
    """Sketches to order and bound the points by, if a sample says that they will pay."""
    count = sketch.num_directions(points.num_features)
    # Projecting a point costs as much as comparing it with several times `count` queries.
    is_small = len(points) <= 2 * layout.tile_rows or num_queries < 8 * count
    # An accelerator's matrix unit is faster than the host's projection.
    if path == "dense" or (path == "auto" and (is_small or jax.default_backend() != "cpu")):
        return None, None
    shuffled = np.random.default_rng(0).permutation(len(points))
    basis = sketch.fit_basis(points.encoded(shuffled[: layout.sample_rows]), count)
    if path == "pruned":
        return sketch.sketch_all(points, basis, layout.sample_rows), Pruning(basis.margin, 1.0)
    probe = points.encoded(shuffled[-min(_PROBE_ROWS, layout.tile_rows) :])
    if sketch.surviving_share(probe, basis) > 2 / _LONE_PAIR_COST:
        return None, None
    saves_work = 3 * count < points.num_features
    pruning = Pruning(basis.margin, 1 / _LONE_PAIR_COST) if saves_work else None
    return sketch.sketch_all(points, basis, layout.sample_rows), pruning
