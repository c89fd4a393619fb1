"""Wide rows, folded into fewer features.

A random linear map into m features keeps a shape's dimension, if that is well below m, and each of
its distances to within a share of about 1 / sqrt(m).
"""

import numpy as np

from idsam.common.arrays import Rows, materialise
from idsam.data.array_likes import LazyRows
from idsam.dimension.geometry import BLOCK_VALUES

FINELY, ROUGHLY = (
    2039,
    127,
)  # Primes, so that no grid of pixels or channels lines up with the folds.


def narrowed(points: Rows, max_bytes: int, width: int = FINELY) -> Rows:
    """The points as they are, unless folding would leave under half of their features."""
    num_features = points.shape[1]
    if num_features <= 2 * width:
        return points
    signs = np.random.default_rng(0).choice([-1.0, 1.0], num_features)
    whole, step = num_features // width * width, max(1, BLOCK_VALUES // num_features)

    def fold(indices: np.ndarray) -> np.ndarray:
        folded = np.empty((len(indices), width))
        for start in range(0, len(indices), step):
            rows, into = points[indices[start : start + step]] * signs, folded[start : start + step]
            rows[:, :whole].reshape(len(rows), -1, width).sum(axis=1, out=into)
            into[:, : num_features - whole] += rows[:, whole:]
        return folded

    folded = LazyRows(fold, (len(points), width), np.dtype(np.float64))
    return materialise(folded, np.arange(len(points)), max_bytes)
