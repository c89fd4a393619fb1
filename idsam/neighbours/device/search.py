"""The search on a host's accelerators. They list candidates, and prove most answers."""

import dataclasses
import logging
import math
from typing import Any

import jax
import jax.experimental
import numpy as np
from jax.sharding import Mesh

from idsam.common.progress import progress
from idsam.neighbours.device import proof, ring, shards
from idsam.neighbours.device.screen import Screen, Shard, choose_screen
from idsam.neighbours.points import Points
from idsam.neighbours.problem import Answer, Problem, Solver, joined

log = logging.getLogger(__name__)

_SECOND_TRY = 4  # A query that is not proved gets so many times the candidates.
_HOME_OF_X64: Any = jax if hasattr(jax, "enable_x64") else jax.experimental  # As in JAX 0.7.
enable_x64 = _HOME_OF_X64.enable_x64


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
        count = shapes.num_candidates
        settled, rest = database.search(problem.queries, plan.queries, problem.k, count)
        if len(rest):
            # Short tiles make room for the candidates. Their number is round, to share a program.
            rows = plan.queries[1] // _SECOND_TRY // 2
            tiles = min(plan.queries[0], 2 ** (len(rest) // (mesh.size * rows)).bit_length())
            more, rest = database.search(rest, (tiles, rows), problem.k, _SECOND_TRY * count)
            settled += more
        del database  # The tiled search needs its room.
    if len(rest):
        settled.append(by_tiles(dataclasses.replace(problem, queries=rest)))
    return joined(problem, settled)


@dataclasses.dataclass
class Database:
    """The points that answer: on the devices if they are one shard, and otherwise streamed."""

    points: Points
    members: np.ndarray
    shape: tuple[int, int]
    screen: Screen
    mesh: Mesh

    def __post_init__(self) -> None:
        self.shards = self._cut(self.members, self.shape)
        self.resident = self._upload(self.shards[0], self.shape) if len(self.shards) == 1 else None

    def search(
        self, queries: np.ndarray, shape: tuple[int, int], k: int, count: int
    ) -> tuple[list[Answer], np.ndarray]:
        """The answers that `count` candidates each are enough to prove, and the other queries."""
        asking, settled = self._cut(queries, shape), []
        with progress(None, "Searching", total=len(asking) * len(self.shards), unit="shard") as bar:
            for ids in asking:
                settled += proof.settle(
                    self.points, self.screen, k, *self._list(ids, shape, count, bar)
                )
        proved = np.concatenate([answer.queries for answer in settled])
        log.debug("%d candidates proved %d of %d queries", count, len(proved), len(queries))
        return settled, np.setdiff1d(queries, proved, assume_unique=True)

    def _list(
        self, ids: np.ndarray, shape: tuple[int, int], count: int, bar: Any
    ) -> tuple[np.ndarray, ring.Candidates]:
        """One shard of queries in the devices' order, padding included, and their candidates."""
        is_same = shape == self.shape and np.array_equal(ids, self.shards[0])
        queries = self.resident if self.resident and is_same else self._upload(ids, shape)
        best = ring.no_candidates(queries, count, device=shards.by_tile(self.mesh))
        for answering in self.shards:
            database = self.resident or self._upload(answering, self.shape)
            # This shard arrived while the last was being met. One more would have no room.
            best = ring.top_k(self.mesh, jax.block_until_ready(best), queries, database)
            bar.update()
        return np.asarray(queries.ids).ravel(), best

    def _cut(self, members: np.ndarray, shape: tuple[int, int]) -> list[np.ndarray]:
        ids, size = np.searchsorted(self.points.members, members), self.mesh.size * math.prod(shape)
        return np.split(ids, range(size, len(ids), size))

    def _upload(self, ids: np.ndarray, shape: tuple[int, int]) -> Shard:
        return shards.upload(self.points, ids, shape, self.screen, self.mesh)
