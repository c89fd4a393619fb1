"""The search on a host's accelerators. They list candidates, and prove most answers."""

import dataclasses
import functools
import logging
import math
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.experimental
import numpy as np
from jax.sharding import Mesh

from idsam.common.progress import progress
from idsam.neighbours.device import proof, ring, shards
from idsam.neighbours.device.screen import Screen, choose_screen
from idsam.neighbours.points import Points
from idsam.neighbours.problem import Answer, Problem, Solver, joined

log = logging.getLogger(__name__)

_QUERIES_AT_ONCE = 1024
_SECOND_TRY = 4  # A query that is not proved gets so many times the candidates.
enable_x64 = vars(jax if hasattr(jax, "enable_x64") else jax.experimental)["enable_x64"]  # jax 0.7


def solve_on_devices(
    problem: Problem, budget: int, block_size: int | None, by_tiles: Solver
) -> Answer:
    """`by_tiles` takes the queries that have too many close calls even at the second try."""
    points = Points(problem.space, problem.members, problem.encoding)
    mesh = Mesh(np.array(jax.local_devices()), (ring.AXIS,))
    screen = choose_screen(points, jax.default_backend())
    is_one_set = np.array_equal(problem.queries, problem.database)
    sizes = len(problem.queries), len(problem.database), screen.row_bytes(points)
    shapes = shards.Shapes(*sizes, problem.k, is_one_set)
    device_bytes = shards.free_bytes(jax.local_devices()) or budget // mesh.size
    plan = shards.plan_shards(shapes, mesh.size, device_bytes, budget, block_size)
    if plan is None:
        return by_tiles(problem)
    log.debug("Search on %d devices in %s, %s", mesh.size, screen.dtype, plan)
    with enable_x64(screen.has_float64):
        database = Database(points, problem.database, plan.database, screen, mesh)
        settled, rest = database.search(
            problem.queries, plan.queries, problem.k, shapes.num_candidates
        )
        if len(rest):
            # Short tiles make room for the candidates. Their number is round, to share a program.
            rows = plan.queries[1] // _SECOND_TRY // 2
            tiles = min(plan.queries[0], 2 ** (len(rest) // (mesh.size * rows)).bit_length())
            count = _SECOND_TRY * shapes.num_candidates
            more, rest = database.search(rest, (tiles, rows), problem.k, count)
            settled += more
        del database  # The tiled search needs its room.
    if len(rest):
        settled.append(by_tiles(dataclasses.replace(problem, queries=rest)))
    return joined(problem, settled)


class Database:
    """The points that answer: on the devices if they are one shard, and otherwise streamed."""

    def __init__(
        self,
        points: Points,
        members: np.ndarray,
        shape: tuple[int, int],
        screen: Screen,
        mesh: Mesh,
    ) -> None:
        self._points, self._shape, self._screen, self._mesh = points, shape, screen, mesh
        self._upload = functools.partial(shards.upload, points, screen=screen, mesh=mesh)
        self._shards = self._cut(members, shape)
        self._resident = self._upload(self._shards[0], shape) if len(self._shards) == 1 else None

    def search(
        self, queries: np.ndarray, shape: tuple[int, int], k: int, count: int
    ) -> tuple[list[Answer], np.ndarray]:
        """The answers that `count` candidates each are enough to prove, and the other queries."""
        settled = []
        for ids in progress(self._cut(queries, shape), "Searching", unit="round"):
            settled += self._settled(k, *self._candidates(ids, shape, count))
        proved = np.concatenate([answer.queries for answer in settled])
        log.debug("%d candidates proved %d of %d queries", count, len(proved), len(queries))
        return settled, np.setdiff1d(queries, proved, assume_unique=True)

    def _cut(self, members: np.ndarray, shape: tuple[int, int]) -> list[np.ndarray]:
        ids = np.searchsorted(self._points.members, members)
        size = self._mesh.size * math.prod(shape)
        return np.split(ids, range(size, len(ids), size))

    def _candidates(
        self, ids: np.ndarray, shape: tuple[int, int], count: int
    ) -> tuple[np.ndarray, ring.Candidates]:
        """One shard of queries in the devices' order, padding included, and their candidates."""
        is_same = shape == self._shape and np.array_equal(ids, self._shards[0])
        queries = self._resident if self._resident and is_same else self._upload(ids, shape)
        best = ring.no_candidates(queries, count, device=shards.by_tile(self._mesh))
        for answering in progress(self._shards, "Streaming", unit="shard"):
            database = self._resident or self._upload(answering, self._shape)
            # This shard arrived while the last was being met. One more would have no room.
            best = ring.top_k(self._mesh, jax.block_until_ready(best), queries, database)
        return np.asarray(queries.ids).ravel(), best

    def _settled(self, k: int, queries: np.ndarray, found: ring.Candidates) -> list[Answer]:
        given, settled = (self._points, self._screen, k), []
        is_open = queries != ring.NO_POINT
        if self._screen.has_float64 and found.squared is not None:
            settled.append(proof.settle_on_device(*given, queries, found))
            is_open &= ~np.isin(self._points.members[queries], settled[0].queries)

        def on_host(part: np.ndarray) -> Answer:
            listed = jax.tree.map(
                lambda each: np.asarray(each).reshape(len(queries), -1)[part], found
            )
            return proof.settle_on_host(*given, queries[part], listed)

        rest = np.flatnonzero(is_open)
        parts = [rest[at : at + _QUERIES_AT_ONCE] for at in range(0, len(rest), _QUERIES_AT_ONCE)]
        with ThreadPoolExecutor() as pool:
            return [*settled, *progress(pool.map(on_host, parts), "Measuring", total=len(parts))]
