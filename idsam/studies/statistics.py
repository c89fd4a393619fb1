"""Means and paired differences over seeds, by Student's t."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

ALPHA = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Mean:
    value: float
    count: int
    half_width: float  # Of the interval. NaN for a single value, as are the next two.
    p_value: float  # Two-sided, against a true mean of zero.
    detectable: float  # The true mean that a repeat would tell from zero 80% of the time.

    @property
    def low(self) -> float:
        return self.value - self.half_width

    @property
    def high(self) -> float:
        return self.value + self.half_width

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def mean_of(
    values: Sequence[float] | np.ndarray, alpha: float = ALPHA, resolution: float = 0
) -> Mean:
    """The mean with its 1 - alpha interval. For a paired comparison, give the differences.

    Differences of accuracies come in steps of `resolution`, so a few can be equal by chance. Their
    spread is never taken to be less than the rounding's.
    """
    count, mean = len(values), float(np.mean(values))
    if count < 2:
        return Mean(mean, count, math.nan, math.nan, math.nan)
    spread = max(float(np.std(values, ddof=1)), resolution / math.sqrt(6), 1e-300)
    error = spread / math.sqrt(count)
    return Mean(
        value=mean,
        count=count,
        half_width=float(stats.t.isf(alpha / 2, count - 1) * error),
        p_value=float(2 * stats.t.sf(abs(mean) / error, count - 1)),
        detectable=_detectable_errors(count - 1, alpha) * error,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected for their number. NaN is passed over."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return values.tolist()


@functools.cache
def _detectable_errors(freedom: int, alpha: float) -> float:
    """The detectable size, in estimated standard errors.

    The textbook size takes the estimated spread for the true one, and with five seeds it is found
    only about 70% of the time. So the power is averaged over the estimate's own distribution.
    """
    levels = (np.arange(400) + 0.5) / 400
    spreads = np.sqrt(stats.chi2.ppf(levels, freedom) / freedom)
    threshold = stats.t.isf(alpha / 2, freedom) * spreads

    def power(size: float) -> float:
        shift = size * spreads[:, None]
        return float(
            np.mean(stats.norm.cdf(shift - threshold) + stats.norm.cdf(-shift - threshold))
        )

    return float(optimize.brentq(lambda size: power(size) - POWER, 0, 1e4))
