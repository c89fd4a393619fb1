"""Facco et al.'s straight line through the distribution of T_2 / T_1, less its top tenth."""

import math

import numpy as np

from idsam.dimension import trust
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits(fixed_k=2)


def fit(nearest: Nearest) -> Fit:
    first, second = nearest.distances.T
    log_ratios = np.log(second / first)
    order, count = np.argsort(log_ratios), int(len(first) * 0.9)
    x = log_ratios[order[:count]]
    y = -np.log1p(-np.arange(1, count + 1) / len(first))
    if not x.any():
        return Fit(math.inf)
    # A point's influence on the slope: it pulls each quantile above it down by one spacing.
    pulls = (y / (x @ y) - 2 * x / (x @ x)) * np.diff(log_ratios[order[: count + 1]])
    influences = np.zeros(len(first))
    influences[order[:count]] = np.cumsum(pulls[::-1])[::-1]
    noise = trust.error_of_sum(influences, nearest.indices, nearest.centres)
    return Fit(float(x @ y / (x @ x)), noise=noise)
