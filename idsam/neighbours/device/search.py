"""The search on a host's accelerators. They list candidates, and the host decides."""

import dataclasses
import functools
import itertools
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from idsam.common.progress import progress
from idsam.neighbours import rounding
from idsam.neighbours.device import ring, shards
from idsam.neighbours.points import Points
from idsam.neighbours.problem import Answer, Problem, Solver, joined

log = logging.getLogger(__name__)

_QUERIES_AT_ONCE = 1024


def solve_on_devices(
    problem: Problem, budget: int, block_size: int | None, by_tiles: Solver
) -> Answer:
    """`by_tiles` takes the queries with more close calls than there are spare candidates."""
    points, mesh = Points(problem.space, problem.members, problem.encoding), _local_mesh()
    row_bytes = points.num_features * problem.encoding.dtype.itemsize
    is_one_set = np.array_equal(problem.queries, problem.database)
    shapes = shards.Shapes(
        len(problem.queries), len(problem.database), row_bytes, problem.k, is_one_set
    )
    device_bytes = shards.free_bytes(jax.local_devices()) or budget // mesh.size
    plan = shards.plan_shards(shapes, mesh.size, device_bytes, budget, block_size)
    if plan is None:
        return by_tiles(problem)
    log.debug("Search on %d devices, %s", mesh.size, plan)
    settled = []
    with ThreadPoolExecutor() as pool:
        for queries, found in _list_candidates(problem, points, shapes.num_candidates, plan, mesh):
            parts = np.array_split(np.arange(len(queries)), 1 + len(queries) // _QUERIES_AT_ONCE)
            asked = (queries[part] for part in parts)
            listed = (ring.Candidates(*(each[part] for each in found)) for part in parts)
            answers = pool.map(functools.partial(_settle, points, problem.k), asked, listed)
            settled += progress(answers, "Measuring", total=len(parts), unit="block")
    rest = np.setdiff1d(problem.queries, np.concatenate([answer.queries for answer in settled]))
    if len(rest):
        log.debug("%d queries have too many close calls", len(rest))
        settled.append(by_tiles(dataclasses.replace(problem, queries=rest)))
    return joined(problem, settled)


def _local_mesh() -> Mesh:
    return Mesh(np.array(jax.local_devices()), (ring.AXIS,))


def _list_candidates(
    problem: Problem, points: Points, count: int, plan: shards.ShardPlan, mesh: Mesh
) -> Iterator[tuple[np.ndarray, ring.Candidates]]:
    """The queries of one shard after another, with their candidates."""
    rows = plan.tile_rows

    def cut(members: np.ndarray, num_tiles: int) -> list[np.ndarray]:
        ids, size = np.searchsorted(points.members, members), mesh.size * num_tiles * rows
        return np.split(ids, range(size, len(ids), size))

    asking = cut(problem.queries, plan.query_tiles)
    answering = cut(problem.database, plan.database_tiles)
    upload = functools.partial(shards.upload, points, rows=rows, mesh=mesh)
    resident = upload(answering[0], plan.database_tiles) if len(answering) == 1 else None
    with progress(None, "Searching", total=len(asking) * len(answering), unit="shard") as bar:
        for ids in asking:
            is_same = resident and np.array_equal(ids, answering[0])
            queries = resident if resident and is_same else upload(ids, plan.query_tiles)
            best = _no_candidates((*queries.ids.shape, count), mesh)
            streamed = map(upload, answering, itertools.repeat(plan.database_tiles))
            for database in [resident] if resident else streamed:
                # This shard arrived while the last was being met. One more would have no room.
                best = ring.top_k(mesh, jax.block_until_ready(best), queries, database)
                bar.update()
            found = (np.asarray(each).reshape(-1, count)[: len(ids)] for each in best)
            yield ids, ring.Candidates(*found)
            del queries, best, database  # The next shard of queries needs their room.


def _no_candidates(shape: tuple[int, ...], mesh: Mesh) -> ring.Candidates:
    fills = np.float32(np.inf), np.int32(ring.NO_POINT), np.int32(0)
    return ring.Candidates(*(jnp.full(shape, fill, device=shards.by_tile(mesh)) for fill in fills))


def _settle(points: Points, k: int, queries: np.ndarray, found: ring.Candidates) -> Answer:
    """The answer for each query whose k-th neighbour beats all that was no candidate."""
    bounds = found.bounds.astype(np.float64) - rounding.UNDERFLOW
    if points.encoding.is_exact:
        squared = _whole_distances(bounds, found.residues)
    else:
        squared = np.full(bounds.shape, np.inf)
        rows, columns = np.isfinite(bounds).nonzero()
        squared[rows, columns] = points.squared_distances(queries[rows], found.ids[rows, columns])
    order = np.lexsort((found.ids, squared))[:, :k]
    squared, ids = (np.take_along_axis(each, order, axis=1) for each in (squared, found.ids))
    limits = squared[:, -1] * points.encoding.scale**2 + points.tie_breaks(ids[:, -1])
    answer = Answer(points.members[queries], squared, points.members[ids])
    return answer.where(limits < bounds[:, -1])


def _whole_distances(bounds: np.ndarray, residues: np.ndarray) -> np.ndarray:
    """Each is the number nearest its bound that has its residue. A bound is far within 2**31."""
    return residues + np.rint((bounds - residues) / 2**32) * 2**32
