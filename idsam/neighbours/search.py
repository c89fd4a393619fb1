"""The tiled search: rule pairs out by a bound, and measure the rest exactly.

A pair is dropped only when a bound that covers all rounding puts it beyond both points' k-th
neighbour so far. So the tiling, the path and the devices change the time, never the answer.
"""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from idsam.common.progress import progress
from idsam.neighbours import kernels
from idsam.neighbours.points import Points
from idsam.neighbours.shortlist import Shortlist
from idsam.neighbours.tiling import Tiling, local_tiles, rounded_up, tile_gaps

_PAIRS_AT_ONCE = 2**17
_HANDICAP_STEPS = 2**12  # Few enough for float32 to hold each exactly.


@dataclass(frozen=True)
class Pruning:
    margin: float  # The sketches' own share of the rounding margin.
    max_share: float  # If more of a tile's pairs survive, multiplying it out is cheaper.


class Search:
    """One search for the `k` neighbours of `queries` among `candidates`, as in a `Task`."""

    def __init__(
        self,
        points: Points,
        queries: np.ndarray,
        candidates: np.ndarray,
        k: int,
        tiling: Tiling,
        sketches: np.ndarray | None,
        pruning: Pruning | None,
    ) -> None:
        self._points, self._k, self._tiling = points, k, tiling
        self._sketches, self._pruning = sketches, pruning
        self._shortlist = Shortlist(len(queries), k)
        self._slots = np.zeros(len(points), np.int64)  # A query's row in the shortlist.
        self._slots[queries] = np.arange(len(queries))
        self._padded_rows = rounded_up(tiling.tile_rows, jax.local_device_count())
        # The queries' tiles come first. The other points only ever answer.
        others = np.setdiff1d(candidates, queries, assume_unique=True)
        self._queries_answer = len(others) < len(candidates)
        self._tiles = list(local_tiles(queries, sketches, tiling.tile_rows))
        self._num_query_tiles = len(self._tiles)
        if len(others):
            self._tiles += local_tiles(others, sketches, tiling.tile_rows)
        self._full = functools.lru_cache(None if tiling.is_resident else 2)(self._load_full)
        self._sketched = functools.cache(self._load_sketched)

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        openings, rest = self._schedule()
        # While one thread is busy on the host, another keeps the devices busy.
        threads = min(2, os.cpu_count() or 1) if self._tiling.is_resident else 1
        pool = ThreadPoolExecutor(threads)
        try:
            with progress(None, "Searching", total=len(openings) + len(rest), unit="tile") as bar:
                for meetings, is_opening in ((openings, True), (rest, False)):
                    meet = functools.partial(self._meet, is_opening=is_opening)
                    for batch in np.array_split(meetings, 1 + len(meetings) // 1024):
                        for _ in pool.map(meet, batch[:, 0].tolist(), batch[:, 1].tolist()):
                            bar.update()
        finally:
            pool.shutdown(cancel_futures=True)
            self._full.cache_clear()
            self._sketched.cache_clear()
        return self._shortlist.result()

    def _schedule(self) -> tuple[np.ndarray, np.ndarray]:
        """Each query tile's opening meeting, which sets its limits, and then all the others."""
        asking = np.arange(self._num_query_tiles)
        gaps = tile_gaps(self._tiles[: len(asking)], self._tiles, self._sketches)
        is_due = np.triu(np.ones(gaps.shape, bool))
        if self._queries_answer:
            partners = asking
        else:
            is_due[:, asking] = False
            sizes = np.array([len(ids) for ids in self._tiles]) * is_due[0]
            partners = np.where(sizes == sizes.max(), gaps, np.inf).argmin(axis=1)
        is_due[asking, partners] = False
        a, b = np.nonzero(is_due)
        # When tiles are read from disk, staying with one of them halves the reading.
        order = np.argsort(gaps[a, b]) if self._tiling.is_resident else np.lexsort((gaps[a, b], a))
        return np.column_stack([asking, partners]), np.column_stack([a, b])[order]

    def _meet(self, a: int, b: int, *, is_opening: bool) -> None:
        is_mutual = a != b and b < self._num_query_tiles
        rows_a, rows_b = self._screen(a, b, is_mutual, is_opening)
        for start in range(0, len(rows_a), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            self._measure(a, b, rows_a[part], rows_b[part], is_mutual)

    def _screen(
        self, a: int, b: int, is_mutual: bool, is_opening: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        def screen(load: Callable[[int], Any], margin: float, seed_rank: int = 0) -> Any:
            left, right = self._side(load, a, asks=True), self._side(load, b, asks=is_mutual)
            margin += kernels.rounding_margin(left.tile)
            return kernels.candidate_pairs(left, right, margin, seed_rank)

        if is_opening:  # No limit is known yet. The rank allows for the point itself.
            rows_a, rows_b = screen(self._full, 0, seed_rank=self._k + 1)
            is_other = (rows_a != rows_b) | (a != b)
            return rows_a[is_other], rows_b[is_other]
        if self._pruning:
            rows_a, rows_b = screen(self._sketched, self._pruning.margin)
            if len(rows_a) <= self._pruning.max_share * self._padded_rows**2:
                return rows_a, rows_b
        return screen(self._full, 0)

    def _measure(
        self, a: int, b: int, rows_a: np.ndarray, rows_b: np.ndarray, is_mutual: bool
    ) -> None:
        tile_a, tile_b = self._full(a), self._full(b)
        squared = kernels.squared_distances(tile_a, tile_b, rows_a, rows_b)
        ids_a, ids_b = self._tiles[a][rows_a], self._tiles[b][rows_b]
        if not self._points.encoding.is_exact:
            limits = self._limits(ids_a)
            if is_mutual:
                limits = np.maximum(limits, self._limits(ids_b))
            # Encoding moved each value, all within [-1, 1], by less than a roundoff.
            blur = 2 * kernels.ROUNDOFF * np.sqrt(self._points.num_features)
            lower = np.sqrt(squared * (1 - kernels.rounding_margin(tile_a))) - blur
            wanted = lower <= np.sqrt(limits)
            ids_a, ids_b = ids_a[wanted], ids_b[wanted]
            squared = self._points.squared_distances(ids_a, ids_b)  # float32 cannot order them.
        self._shortlist.offer(self._slots[ids_a], squared, ids_b)
        if is_mutual:
            self._shortlist.offer(self._slots[ids_b], squared, ids_a)

    def _limits(self, ids: np.ndarray) -> np.ndarray:
        """Limits in the devices' units, high enough to survive rounding to float32."""
        squared, indices = self._shortlist.last(self._slots[ids])
        limits = squared * self._points.encoding.scale**2 + self._handicaps(indices)
        return np.minimum(limits * (1 + kernels.ROUNDOFF) + kernels.UNDERFLOW, kernels.NO_LIMIT)

    def _handicaps(self, ids: np.ndarray) -> np.ndarray:
        """Fractions that grow with the index.

        Added to whole-number distances, they let a bound rule out the ties that would lose.
        """
        if not self._points.encoding.is_exact:
            return np.zeros(len(ids))
        return ids * _HANDICAP_STEPS // len(self._points) / _HANDICAP_STEPS

    def _side(self, load: Callable[[int], Any], tile: int, *, asks: bool) -> kernels.Side:
        ids = self._tiles[tile]
        limits = np.full(self._padded_rows, -np.inf, np.float32)
        if asks:
            limits[: len(ids)] = self._limits(ids)
        handicaps = np.zeros(self._padded_rows, np.float32)
        handicaps[: len(ids)] = self._handicaps(ids)
        return kernels.Side(load(tile), np.int32(len(ids)), limits, handicaps)

    def _load_full(self, tile: int) -> jax.Array:
        chunks, width = kernels.chunk_shape(self._points.num_features)
        values = np.zeros((self._padded_rows, chunks * width), self._points.encoding.dtype)
        self._points.encoded(self._tiles[tile], out=values)
        return jnp.asarray(values.reshape(-1, chunks, width))

    def _load_sketched(self, tile: int) -> jax.Array:
        assert self._sketches is not None
        values = self._sketches[self._tiles[tile], None]
        return jnp.asarray(np.pad(values, [(0, self._padded_rows - len(values)), (0, 0), (0, 0)]))
