"""MADA (Farahmand et al.): in d dimensions, twice the neighbours reach 2^(1 / d) times as far."""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits(is_local=True)


def fit(nearest: Nearest) -> Fit:
    growth = nearest.distances[:, -1] / nearest.distances[:, nearest.k // 2 - 1]
    with np.errstate(divide="ignore"):
        return Fit.mean_of(1 / np.log2(growth))
