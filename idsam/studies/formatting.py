"""Means and their intervals, as text."""

from collections.abc import Sequence

import numpy as np

from idsam.studies.statistics import Mean, mean_of


def percent(values: Sequence[float] | np.ndarray) -> str:
    """A mean share in percent, with the half-width of its 95% interval."""
    if not len(values):
        return "-"
    mean = mean_of(np.multiply(values, 100))
    return f"{mean.value:.2f}" + (f" ± {mean.half_width:.2f}" if mean.count > 1 else "")


def points(difference: Mean, with_interval: bool = True) -> str:
    """A difference of shares in percentage points, with its interval."""
    bounds = f" ({100 * difference.low:+.2f} to {100 * difference.high:+.2f})"
    return f"{100 * difference.value:+.2f}" + (
        bounds if with_interval and difference.count > 1 else ""
    )
