"""mean((k - 1) / S): the average of the local estimates, the thesis's Eq. 8."""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits
from idsam.dimension.geometry import log_ratio_sums

TRAITS = Traits(is_local=True)


def fit(nearest: Nearest) -> Fit:
    return Fit.mean_of(local_dimensions(nearest.distances))


def local_dimensions(distances: np.ndarray) -> np.ndarray:
    """(k - 1) / S for each point; infinite where all k neighbours are equally far."""
    with np.errstate(divide="ignore"):
        return (distances.shape[1] - 1) / log_ratio_sums(distances)
