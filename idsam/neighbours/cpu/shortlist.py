"""The points that may still be among the nearest, for one tile of queries."""

import threading
from typing import NamedTuple

import numpy as np

from idsam.neighbours import rounding
from idsam.neighbours.points import Points

_ROOM = 2  # So many times the answer's own size may wait for a decision.


class Offers(NamedTuple):
    rows: np.ndarray  # Of the tile.
    indices: np.ndarray
    rough: np.ndarray  # The squared distance on the device. Only that of int8 is exact.

    def where(self, chosen: np.ndarray) -> "Offers":
        return Offers(*(each[chosen] for each in self))


class Shortlist:
    """Bounds decide what stays. Only what is left in the end is measured in float64.

    The bounds are in the devices' units, and include the points' tie-breaks.
    """

    def __init__(self, points: Points, queries: np.ndarray, k: int, lengths: np.ndarray) -> None:
        """`lengths` are the norms of the encoded queries."""
        self._points, self._queries, self._k = points, queries, k
        # Encoding moves a point by less than a roundoff of its length. The margin covers the
        # amount by which a neighbour is longer than the query.
        self._blurs = 2 * rounding.ROUNDOFF * lengths + np.sqrt(rounding.UNDERFLOW)
        self._uppers = np.full((len(queries), k), np.inf)  # Each query's lowest, ascending.
        self._waiting: list[Offers] = []
        self._num_waiting = 0
        self._lock = threading.Lock()
        self.limits = np.full(len(queries), np.inf)  # No neighbour lies beyond its query's limit.

    def offer(self, offers: Offers) -> None:
        """No pair may be offered twice."""
        offers = self._still_wanted(offers)
        uppers = self._bounds(offers, sign=1)
        with self._lock:
            self._tighten(offers.rows, uppers)
            self._waiting.append(offers._replace(indices=offers.indices.astype(np.int32)))
            self._num_waiting += len(uppers)
            if self._num_waiting > _ROOM * self._uppers.size:
                self._make_room()

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        nearest, squared = self._nearest(self._collect())
        return squared.reshape(-1, self._k), nearest.indices.reshape(-1, self._k)

    def _bounds(self, offers: Offers, sign: int) -> np.ndarray:
        if self._points.encoding.is_exact:
            return offers.rough + self._points.tie_breaks(offers.indices)
        margin = rounding.rounding_margin(np.float32, *self._points.chunk_shape)
        distances = np.sqrt(offers.rough * (1 + sign * margin)) + sign * self._blurs[offers.rows]
        return np.maximum(distances, 0) ** 2

    def _still_wanted(self, offers: Offers) -> Offers:
        is_wanted = self._bounds(offers, sign=-1) <= self.limits[offers.rows]
        return offers.where(np.flatnonzero(is_wanted))

    def _tighten(self, rows: np.ndarray, uppers: np.ndarray) -> None:
        order = np.argsort(rows, kind="stable")
        rows, uppers, k = rows[order], uppers[order], self._k
        while len(rows):  # Each round merges in up to k values for each row.
            touched, places, ranks = _grouped(rows)
            is_now = ranks < k
            merged = np.full((len(touched), k + min(k, ranks.max() + 1)), np.inf)
            merged[:, :k] = self._uppers[touched]
            merged[places[is_now], k + ranks[is_now]] = uppers[is_now]
            merged.sort(axis=1)
            self._uppers[touched] = merged[:, :k]
            is_left = ~is_now & (uppers < self._uppers[rows, -1])
            rows, uppers = rows[is_left], uppers[is_left]
        self.limits = self._uppers[:, -1].copy()  # Other threads read it without the lock.

    def _collect(self) -> Offers:
        waiting, self._waiting = self._waiting, []
        return self._still_wanted(Offers(*map(np.concatenate, zip(*waiting, strict=True))))

    def _make_room(self) -> None:
        offers = self._collect()
        if len(offers.rows) > (_ROOM + 1) / 2 * self._uppers.size:  # No bound separates ties.
            offers, _ = self._nearest(offers)
        self._waiting, self._num_waiting = [offers], len(offers.rows)

    def _nearest(self, offers: Offers) -> tuple[Offers, np.ndarray]:
        """Each row's best k, in order, with their exact squared distances."""
        squared = offers.rough
        if not self._points.encoding.is_exact:
            squared = self._points.squared_distances(self._queries[offers.rows], offers.indices)
        order = np.lexsort((offers.indices, squared, offers.rows))
        _, _, ranks = _grouped(offers.rows[order])
        best = order[ranks < self._k]
        return offers.where(best), squared[best]


def _grouped(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct values of sorted `rows`, each entry's place among them, and its rank there."""
    is_first = np.diff(rows, prepend=-1) > 0
    firsts, places = np.flatnonzero(is_first), np.cumsum(is_first) - 1
    return rows[firsts], places, np.arange(len(rows)) - firsts[places]
