"""The method of moments (Amsaleg et al.): in d dimensions, T_j / T_k has the mean d / (d + 1)."""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits(is_local=True)


def fit(nearest: Nearest) -> Fit:
    means = np.mean(nearest.distances / nearest.distances[:, -1:], axis=1)
    with np.errstate(divide="ignore"):
        return Fit.mean_of(means / (1 - means))
