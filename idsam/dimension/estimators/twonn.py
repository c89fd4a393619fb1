"""Facco et al.'s straight line through the distribution of T_2 / T_1, less its top tenth."""

import numpy as np

from idsam.dimension.estimators.protocol import Fit, Nearest, Traits, ratio

TRAITS = Traits(fixed_k=2)


def fit(nearest: Nearest) -> Fit:
    first, second = nearest.distances.T
    log_ratios = np.sort(np.log(second / first))[: int(len(first) * 0.9)]
    log_survival = -np.log1p(-np.arange(1, len(log_ratios) + 1) / len(first))
    return Fit(ratio(log_ratios @ log_survival, log_ratios @ log_ratios))
