"""Denti et al.'s maximum-likelihood estimate from T_k / T_(k // 2) alone."""

import math

import numpy as np

from idsam.dimension import trust
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits()
_MOST_STEPS, _TOLERANCE = 100, 1e-12


def fit(nearest: Nearest) -> Fit:
    return between_ranks(nearest, nearest.k // 2)


def between_ranks(nearest: Nearest, inner: int) -> Fit:
    """The likeliest dimension, given only each point's last distance over its `inner`-th."""
    log_ratios = np.log(nearest.distances[:, -1] / nearest.distances[:, inner - 1])
    if not log_ratios.any():
        return Fit(math.inf)
    # The score is convex and falls, so Newton's steps climb to its root from this point below it.
    dimension = 1 / ((nearest.k - 1) * log_ratios.mean())
    for _ in range(_MOST_STEPS):
        scores, slope = _scores(dimension * log_ratios, inner, nearest.k)
        step = scores.sum() / -slope
        dimension *= 1 + step
        if abs(step) < _TOLERANCE:
            break
    noise = trust.error_of_sum(scores, nearest.indices, nearest.centres) / -slope
    return Fit(float(dimension), noise=noise)


def _scores(scaled: np.ndarray, inner: int, outer: int) -> tuple[np.ndarray, float]:
    """Each point's score, and the slope of their sum, both by the logarithm of the dimension."""
    scaled = np.maximum(scaled, 1e-300)  # A tie takes the limit.
    between, num_between = scaled / -np.expm1(-scaled), outer - inner - 1
    slopes = num_between * between * (1 + scaled - between) - (outer - 1) * scaled
    return 1 + num_between * between - (outer - 1) * scaled, float(slopes.sum())
