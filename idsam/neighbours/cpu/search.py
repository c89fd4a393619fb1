"""The tiled search: rule pairs out by a bound, and measure the rest exactly.

A pair is dropped only when a bound that covers all rounding puts it beyond both points' k-th
neighbour so far. So the tiling and the path change the time, never the answer.
"""

import collections
import functools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from idsam.common.progress import progress
from idsam.neighbours.cpu import costs, kernels
from idsam.neighbours.cpu.shortlist import Offers, Shortlist
from idsam.neighbours.cpu.sketch import Sketches
from idsam.neighbours.cpu.tiles import Tiles
from idsam.neighbours.cpu.tiling import Tiling, local_tiles, schedule, stages
from idsam.neighbours.points import Points

_PAIRS_AT_ONCE = 2**17
_SAMPLED_TILE_PAIRS, _SAMPLED_ROWS = 12, 96


class TiledSearch:
    """One search for the `k` neighbours of `queries` among `database`, as in a `Problem`."""

    def __init__(
        self,
        points: Points,
        queries: np.ndarray,
        database: np.ndarray,
        k: int,
        tiling: Tiling,
        sketches: Sketches | None,
    ) -> None:
        self._points, self._queries, self._k = points, queries, k
        self._tiling, self._sketches = tiling, sketches
        # The queries' tiles come first. The other points only ever answer.
        others = np.setdiff1d(database, queries, assume_unique=True)
        self._queries_answer = len(others) < len(database)
        self._ids = list(local_tiles(queries, sketches, tiling.tile_rows))
        self._num_query_tiles = len(self._ids)
        if len(others):
            self._ids += local_tiles(others, sketches, tiling.tile_rows)
        self._tiles = Tiles(points, self._ids, sketches, tiling)
        self._shortlists: dict[int, Shortlist] = {}

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        openings, rest = schedule(
            self._ids, self._num_query_tiles, self._queries_answer, self._sketches, self._tiling
        )
        # While one thread is busy on the host, another keeps the device busy.
        threads = min(2, os.cpu_count() or 1) if self._tiling.is_resident else 1
        pool = ThreadPoolExecutor(threads)
        try:
            with progress(None, "Searching", total=len(openings) + len(rest), unit="tile") as bar:
                for _ in pool.map(self._open, *openings.T.tolist()):
                    bar.update()
                for tile_pairs in stages(rest):
                    compare = functools.partial(self._compare, width=self._best_width(tile_pairs))
                    for _ in pool.map(compare, *tile_pairs.T.tolist()):
                        bar.update()
            return self._results(pool)
        finally:
            pool.shutdown(cancel_futures=True)
            self._tiles.release()

    def _open(self, a: int, b: int) -> None:
        """A tile's first pairing, in which no limit is known yet."""
        ids, is_exact = self._ids[a], self._points.encoding.is_exact
        lengths = np.zeros(len(ids)) if is_exact else np.sqrt(self._tiles.norms(a)[: len(ids)])
        self._shortlists[a] = Shortlist(self._points, ids, self._k, lengths)
        width = self._sketches.width if self._sketches else None
        seeds = self._marked(a, b, width, seed_rank=self._k + 1)  # One may be the point itself.
        self._measure(a, b, seeds)
        if width:  # The sketches' nearest give limits, but need not be the points' nearest.
            self._measure(a, b, np.setdiff1d(self._screen(a, b, width), seeds, assume_unique=True))

    def _compare(self, a: int, b: int, *, width: int | None) -> None:
        self._measure(a, b, self._screen(a, b, width))

    def _screen(self, a: int, b: int, width: int | None) -> np.ndarray:
        pairs = self._marked(a, b, width)
        if not width or (self._sketches and self._sketches.are_forced):
            return pairs
        dense_cost = self._tiling.tile_rows**2 * self._points.num_features
        is_cheaper = len(pairs) * costs.lone_pair_cost(self._points) <= dense_cost
        return pairs if is_cheaper else self._marked(a, b, None)

    def _best_width(self, tile_pairs: np.ndarray) -> int | None:
        """The sketches' cheapest width for these tile pairs, or None for the points themselves."""
        if self._sketches is None:
            return None
        rng, total = np.random.default_rng(0), collections.Counter[int | None]()
        for a, b in rng.choice(tile_pairs, _SAMPLED_TILE_PAIRS).tolist():
            rows_a, rows_b = (rng.integers(len(self._ids[n]), size=_SAMPLED_ROWS) for n in (a, b))
            limits_a, limits_b = self._limits(a, True), self._limits(b, self._is_mutual(a, b))
            limits = np.maximum.outer(limits_a[rows_a], limits_b[rows_b])
            left, right = self._ids[a][rows_a], self._ids[b][rows_b]
            sketches = self._sketches.values[left], self._sketches.values[right]
            total.update(costs.cost_by_width(self._points, *sketches, limits))  # type: ignore[arg-type]
            if not self._sketches.are_forced:
                total[None] += self._points.num_features
        return min(total, key=total.__getitem__)

    def _marked(self, a: int, b: int, width: int | None, seed_rank: int = 0) -> np.ndarray:
        left, right = (
            self._tiles.side(tile, width, self._limits(tile, asks))
            for tile, asks in ((a, True), (b, self._is_mutual(a, b)))
        )
        margin = self._sketches.margin if self._sketches and width else 0
        return kernels.marked_pairs(left, right, margin, seed_rank)

    def _measure(self, a: int, b: int, pairs: np.ndarray) -> None:
        if a == b:
            pairs = pairs[pairs % (self._tiling.tile_rows + 1) > 0]  # Off the diagonal.
        row_type = np.min_scalar_type(-self._tiling.tile_rows)  # Short integers sort fastest.
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            rows_a, rows_b = np.divmod(
                pairs[start : start + _PAIRS_AT_ONCE], self._tiling.tile_rows
            )
            tiles = self._tiles.full(a), self._tiles.full(b)
            rough = kernels.squared_distances(*tiles, rows_a, rows_b)
            self._shortlists[a].offer(Offers(rows_a.astype(row_type), self._ids[b][rows_b], rough))
            if self._is_mutual(a, b):
                back = Offers(rows_b.astype(row_type), self._ids[a][rows_a], rough)
                self._shortlists[b].offer(back)

    def _is_mutual(self, a: int, b: int) -> bool:
        return a != b and b < self._num_query_tiles

    def _limits(self, tile: int, asks: bool) -> np.ndarray:
        return self._shortlists[tile].limits if asks else np.full(len(self._ids[tile]), -np.inf)

    def _results(self, pool: ThreadPoolExecutor) -> tuple[np.ndarray, np.ndarray]:
        shape, tiles = (len(self._queries), self._k), range(self._num_query_tiles)
        squared, indices = np.empty(shape), np.empty(shape, np.int64)
        results = pool.map(lambda tile: self._shortlists.pop(tile).result(), tiles)
        for tile, result in zip(progress(tiles, "Measuring", unit="tile"), results, strict=True):
            places = np.searchsorted(self._queries, self._ids[tile])
            squared[places], indices[places] = result
        return squared, indices
