"""Very wide rows, folded into fewer features.

A random linear map into thousands of features keeps a shape's dimension, and each of its distances
to within a few percent.
"""

import numpy as np

from idsam.common.arrays import Rows, materialise

_WIDEST = 4096
_FOLDED = 2039  # A prime, so that no grid of pixels or channels lines up with the folds.


def narrowed(points: Rows, max_bytes: int) -> Rows:
    if points.shape[1] <= _WIDEST:
        return points
    return materialise(_Folded(points), np.arange(len(points)), max_bytes)


class _Folded:
    dtype = np.dtype(np.float64)

    def __init__(self, points: Rows) -> None:
        self._points, self.shape = points, (len(points), _FOLDED)
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], points.shape[1])
        self._places = np.arange(points.shape[1]) % _FOLDED

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        rows = (self._points[index][0] * self._signs for index in indices[:, None])
        return np.array([np.bincount(self._places, row) for row in rows])
