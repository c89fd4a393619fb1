"""Estimators of the intrinsic dimension. Each takes (n, k) ascending neighbour distances.

With T_j the distance to the j-th neighbour, S is the sum over j < k of ln(T_k / T_j).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from idsam.common.errors import InputError, check_choice


def log_ratio_sums(distances: np.ndarray) -> np.ndarray:
    return np.log(distances[:, -1:] / distances[:, :-1]).sum(axis=1)


def local_dimensions(distances: np.ndarray) -> np.ndarray:
    """(k - 1) / S for each point; infinite where all k neighbours are equally far."""
    with np.errstate(divide="ignore"):
        return (distances.shape[1] - 1) / log_ratio_sums(distances)


def mle(distances: np.ndarray) -> float:
    """(k - 1) / mean(S): the pooled maximum-likelihood estimate, the thesis's Eq. 9."""
    return _ratio(distances.shape[1] - 1, log_ratio_sums(distances).mean())


def pope(distances: np.ndarray) -> float:
    """(k - 2) / mean(S): the form in Pope et al.'s code, and behind the thesis's Table 1."""
    return _ratio(distances.shape[1] - 2, log_ratio_sums(distances).mean())


def levina_bickel(distances: np.ndarray) -> float:
    """mean((k - 1) / S): the average of the local estimates, the thesis's Eq. 8."""
    return float(local_dimensions(distances).mean())


def twonn(distances: np.ndarray) -> float:
    """Facco et al.'s straight line through the distribution of T_2 / T_1, less its top tenth."""
    count = len(distances)
    log_ratios = np.sort(np.log(distances[:, 1] / distances[:, 0]))[: int(count * 0.9)]
    log_survival = -np.log1p(-np.arange(1, len(log_ratios) + 1) / count)
    return _ratio(log_ratios @ log_survival, log_ratios @ log_ratios)


def gride(distances: np.ndarray) -> float:
    """Denti et al.'s maximum-likelihood estimate from T_k / T_(k // 2) alone."""
    outer = distances.shape[1]
    inner = outer // 2
    log_ratios = np.log(distances[:, -1] / distances[:, inner - 1])
    if not log_ratios.any():
        return math.inf

    def score(dimension: float) -> float:
        scaled = np.maximum(dimension * log_ratios, 1e-300)  # A tie takes the limit.
        between = (outer - inner - 1) * np.mean(scaled / -np.expm1(-scaled))
        return float(1 + between - (outer - 1) * scaled.mean())

    # The score is positive near zero and negative beyond this point.
    return float(brentq(score, 0, (outer + 1) / log_ratios.mean()))


METHODS: dict[str, Callable[[np.ndarray], float]] = {
    estimator.__name__: estimator for estimator in (mle, pope, levina_bickel, twonn, gride)
}


def check_method(method: str, k: int) -> None:
    check_choice("The method", method, METHODS)
    smallest = 3 if method == "pope" else 2
    if not isinstance(k, int | np.integer) or k < smallest:
        raise InputError(f"k is {k!r}; {method} needs a whole number, at least {smallest}.")


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else math.inf
