"""Local PCA (Fukunaga and Olsen): how many directions a point's neighbours really vary in."""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits
from idsam.dimension.geometry import centred

TRAITS = Traits(smallest_k=3, is_local=True, needs_coordinates=True)
_SMALLEST_SHARE = 0.05  # Of the largest variance.


def fit(nearest: Nearest) -> Fit:
    return Fit.mean_of(nearest.map_grams(_num_directions))


def _num_directions(grams: np.ndarray) -> np.ndarray:
    variances = np.linalg.eigvalsh(centred(grams))
    return (variances > _SMALLEST_SHARE * variances[:, -1:]).sum(axis=1).astype(np.float64)
