"""Denti et al.'s maximum-likelihood estimate from T_k / T_(k // 2) alone."""

import math

import numpy as np
from scipy.optimize import brentq

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits()


def fit(nearest: Nearest) -> Fit:
    return Fit(between_ranks(nearest.distances, nearest.k // 2))


def between_ranks(distances: np.ndarray, inner: int) -> float:
    """The likeliest dimension, given only each point's last distance over its `inner`-th."""
    outer = distances.shape[1]
    log_ratios = np.log(distances[:, -1] / distances[:, inner - 1])
    if not log_ratios.any():
        return math.inf

    def score(dimension: float) -> float:
        scaled = np.maximum(dimension * log_ratios, 1e-300)  # A tie takes the limit.
        between = (outer - inner - 1) * np.mean(scaled / -np.expm1(-scaled))
        return float(1 + between - (outer - 1) * scaled.mean())

    # The score is positive near zero and negative beyond this point.
    return float(brentq(score, 0, (outer + 1) / log_ratios.mean()))
