"""Very wide rows, folded into fewer features.

A random linear map into thousands of features keeps a shape's dimension, and each of its distances
to within a few percent.
"""

import numpy as np

from idsam.common.arrays import Rows, materialise
from idsam.data.array_likes import LazyRows

_WIDEST = 4096
_FOLDED = 2039  # A prime, so that no grid of pixels or channels lines up with the folds.


def narrowed(points: Rows, max_bytes: int) -> Rows:
    if points.shape[1] <= _WIDEST:
        return points
    signs = np.random.default_rng(0).choice([-1.0, 1.0], points.shape[1])
    places = np.arange(points.shape[1]) % _FOLDED

    def fold(indices: np.ndarray) -> np.ndarray:
        rows = (points[index][0] for index in indices[:, None])  # So wide, they go one at a time.
        return np.array([np.bincount(places, row * signs) for row in rows])

    folded = LazyRows(fold, (len(points), _FOLDED), np.dtype(np.float64))
    return materialise(folded, np.arange(len(points)), max_bytes)
