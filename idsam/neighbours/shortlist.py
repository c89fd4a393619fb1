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

    def limits(self, queries: np.ndarray) -> np.ndarray:
        """The squared distance beyond which a point is of no use to each query."""
        with self._lock:
            return self._best[queries, -1].real

    def offer(self, queries: np.ndarray, squared: np.ndarray, indices: np.ndarray) -> None:
        """Merge in new pairs. No pair may be offered twice."""
        with self._lock:
            entries = squared + 1j * indices
            useful = np.flatnonzero(entries < self._best[queries, -1])
            useful = useful[np.lexsort((indices[useful], squared[useful], queries[useful]))]
            self._merge(queries[useful], entries[useful])

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        return np.sqrt(self._best.real), self._best.imag.astype(np.int64)

    def _merge(self, queries: np.ndarray, entries: np.ndarray) -> None:
        """Insert entries that are sorted by query, then by value."""
        k = self._best.shape[1]
        touched, first, row = np.unique(queries, return_index=True, return_inverse=True)
        old = self._best[touched]
        # An entry's new place is the number of old and of new entries before it.
        place = np.arange(len(entries)) - first[row] + _count_below(old, row, entries)
        fits = place < k
        is_new = np.zeros(old.shape, bool)
        is_new[row[fits], place[fits]] = True
        merged = np.empty_like(old)
        merged[is_new] = entries[fits]
        merged[~is_new] = old[np.arange(k) < k - is_new.sum(axis=1, keepdims=True)]
        self._best[touched] = merged


def _count_below(lists: np.ndarray, row: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """A binary search for each entry in its own row of `lists`, whose last value is above it."""
    k = lists.shape[1]
    count = np.zeros(len(entries), np.int64)
    for bit in reversed(range((k - 1).bit_length())):
        trial = np.minimum(count + (1 << bit), k)
        count = np.where(lists[row, trial - 1] < entries, trial, count)
    return count
