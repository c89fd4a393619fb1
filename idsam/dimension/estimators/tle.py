"""Tight local estimation (Amsaleg et al.): `levina_bickel`, with the pairs of neighbours too.

Each neighbour stands in for the centre in turn, and measures the others and their mirror images.
"""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits
from idsam.dimension.geometry import squared_lengths

TRAITS = Traits(is_local=True, needs_coordinates=True)
_SMALLEST_RADIUS = 1e-4  # As a share of T_k. Smaller ones are left out, as rounding rules them.


def fit(nearest: Nearest) -> Fit:
    return Fit.mean_of(nearest.map_grams(_local_dimensions))


def _local_dimensions(grams: np.ndarray) -> np.ndarray:
    grams = grams / grams[:, -1:, -1:]
    direct, mirrored = _skewed_radii(grams, 1), _skewed_radii(grams, -1)
    # A point measured from itself gives way to its plain distance from the centre.
    each = np.arange(grams.shape[1])
    direct[:, each, each] = mirrored[:, each, each] = np.sqrt(squared_lengths(grams))
    is_used = np.minimum(direct, mirrored) >= _SMALLEST_RADIUS
    log_sums = np.log(1 / np.where(is_used, direct * mirrored, 1)).sum(axis=(1, 2))
    with np.errstate(divide="ignore"):
        return 2 * is_used.sum(axis=(1, 2)) / np.maximum(log_sums, 0)


def _skewed_radii(grams: np.ndarray, sign: int) -> np.ndarray:
    """For each pair (v, w) in the unit ball: how far it must grow out of v to reach `sign * w`.

    That is the r for which the ball of radius r around (1 - r) v touches the point.
    """
    own = squared_lengths(grams)[:, :, None]
    gaps = np.maximum(own + own.swapaxes(1, 2) - 2 * sign * grams, 0)
    slopes = own - sign * grams
    denominators = slopes + np.sqrt(slopes**2 + gaps * np.maximum(1 - own, 0))
    return np.divide(gaps, denominators, out=np.zeros_like(gaps), where=denominators > 0)
