"""Expected simplex skewness (Johnsson et al.): the more dimensions, the squarer the angles."""

import numpy as np

from idsam.dimension import geometry
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits(smallest_k=3, is_local=True, needs_coordinates=True)
_HIGHEST_DIMENSION = 10_000


def fit(nearest: Nearest) -> Fit:
    from scipy.special import poch  # Slow to import.

    dimensions = np.arange(1, _HIGHEST_DIMENSION + 1)
    # The mean sine between two random directions. poch(x, 1/2) is Gamma(x + 1/2) / Gamma(x).
    expected = poch((dimensions - 1) / 2, 0.5) / poch(dimensions / 2, 0.5)
    return Fit.mean_of(np.interp(nearest.map_grams(_mean_sine), expected, dimensions))


def _mean_sine(grams: np.ndarray) -> np.ndarray:
    """Between neighbours as seen from their mean, each pair weighted by its two lengths."""
    about_mean = geometry.centred(grams / grams[:, -1:, -1:])
    weights = geometry.length_products(about_mean)
    areas = np.sqrt(np.maximum(weights**2 - geometry.pairs(about_mean) ** 2, 0))
    # Seen from a far outlier, the neighbours are all one point.
    return areas.sum(axis=1) / np.maximum(weights.sum(axis=1), np.finfo(float).tiny)
