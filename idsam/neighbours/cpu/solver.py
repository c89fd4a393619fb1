"""Sets a tiled search up: the size of its tiles, and whether sketches will pay."""

import dataclasses
import logging

import jax
import numpy as np

from idsam.common.sizes import rounded_up
from idsam.neighbours.cpu import sketch
from idsam.neighbours.cpu.search import TiledSearch
from idsam.neighbours.cpu.tiling import Tiling, plan_tiling
from idsam.neighbours.points import Points
from idsam.neighbours.problem import Answer, Problem

log = logging.getLogger(__name__)

# Among all the points, neighbours are nearer than in a probe, and far fewer pairs survive.
_HOPELESS_SHARE = 0.2
_PROBE_ROWS = 512


def solve_by_tiles(problem: Problem, budget: int, block_size: int | None, path: str) -> Answer:
    points = Points(problem.space, problem.members, problem.encoding)
    queries = np.searchsorted(points.members, problem.queries)
    database = np.searchsorted(points.members, problem.database)
    itemsize = problem.encoding.dtype.itemsize
    tiling = plan_tiling(
        len(points), len(queries), points.num_features, itemsize, problem.k, budget
    )
    if block_size is not None:
        largest_useful = rounded_up(len(points), 32)  # Round sizes are compiled less often.
        tiling = dataclasses.replace(tiling, tile_rows=min(block_size, largest_useful))
    sketches = _choose_sketches(points, len(queries), tiling, path)
    log.debug("%s search, %s", "Pruned" if sketches else "Dense", tiling)
    squared, indices = TiledSearch(points, queries, database, problem.k, tiling, sketches).run()
    if len(points) < len(problem.space):
        indices = points.members[indices]
    return Answer(problem.queries, squared, indices)


def _choose_sketches(
    points: Points, num_queries: int, tiling: Tiling, path: str
) -> sketch.Sketches | None:
    """Sketches to order and bound the points by, if a sample says that they will pay."""
    count, is_forced = tiling.directions, path == "pruned"
    # Projecting a point costs as much as comparing it with several times `count` queries.
    is_small = len(points) <= 2 * tiling.tile_rows or num_queries < 8 * count
    # An accelerator's matrix unit is faster than the host's projection.
    if not is_forced and (path != "auto" or is_small or jax.default_backend() != "cpu"):
        return None
    shuffled = np.random.default_rng(0).permutation(len(points))
    basis = sketch.fit_basis(points.encoded(shuffled[: tiling.basis_rows]), count)
    probe = points.encoded(shuffled[-min(_PROBE_ROWS, tiling.tile_rows) :])
    if not is_forced and sketch.surviving_share(probe, basis) > _HOPELESS_SHARE:
        return None
    values = sketch.sketch_all(points, basis, tiling.basis_rows)
    return sketch.Sketches(values, basis.margin, is_forced)
