"""Every query's nearest points so far."""

import threading

import numpy as np


class Shortlist:
    """The k best (squared distance, index) pairs per query, ascending.

    A pair is held as a complex number, because NumPy orders those by real part and then by
    imaginary part: exactly "by distance, ties by index".
    """

    def __init__(self, num_queries: int, k: int) -> None:
        self._best = np.full((num_queries, k), complex(np.inf, 0))
        self._lock = threading.Lock()

    def last(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squared distance and the index that a point must beat, for each query."""
        with self._lock:
            entries = self._best[queries, -1]
        return entries.real, entries.imag

    def offer(self, queries: np.ndarray, squared: np.ndarray, indices: np.ndarray) -> None:
        """Merge in new pairs. No pair may be offered twice."""
        with self._lock:
            entries = squared + 1j * indices
            useful = np.flatnonzero(entries < self._best[queries, -1])
            useful = useful[np.lexsort((indices[useful], squared[useful], queries[useful]))]
            self._merge(queries[useful], entries[useful])

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        return self._best.real.copy(), self._best.imag.astype(np.int64)

    def _merge(self, queries: np.ndarray, entries: np.ndarray) -> None:
        """Insert entries that are sorted by query, then by value."""
        k = self._best.shape[1]
        touched, first, row = np.unique(queries, return_index=True, return_inverse=True)
        old = self._best[touched]
        # An entry's new place is the number of old and of new entries before it.
        new_before = np.arange(len(entries)) - first[row]
        place = new_before + _count_below(old, row, entries)
        fits = place < k
        is_new = np.zeros(old.shape, bool)
        is_new[row[fits], place[fits]] = True
        merged = np.empty_like(old)
        merged[is_new] = entries[fits]
        # The best of the old entries fill the other places, in their order.
        num_staying = k - is_new.sum(axis=1, keepdims=True)
        merged[~is_new] = old[np.arange(k) < num_staying]
        self._best[touched] = merged


def _count_below(lists: np.ndarray, row: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """A binary search for each entry in its own row of `lists`, whose last value is above it."""
    low, high = np.zeros(len(entries), np.int64), np.full(len(entries), lists.shape[1] - 1)
    while (low < high).any():
        middle = (low + high) // 2
        is_below = lists[row, middle] < entries
        low, high = np.where(is_below, middle + 1, low), np.where(is_below, high, middle)
    return low
