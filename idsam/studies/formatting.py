"""Means and their intervals, as text and as curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from idsam.studies.statistics import Mean, mean_of

PANEL_SIZE = (4.8, 3.4)


def percent(values: Sequence[float] | np.ndarray) -> str:
    """A mean share in percent, with the half-width of its 95% interval."""
    if not len(values):
        return "-"
    mean = mean_of(np.multiply(values, 100))
    return f"{mean.value:.2f}" + (f" ± {mean.half_width:.2f}" if mean.count > 1 else "")


def points(difference: Mean) -> str:
    """A difference of shares in percentage points, with its interval."""
    bounds = f" ({100 * difference.low:+.2f} to {100 * difference.high:+.2f})"
    return f"{100 * difference.value:+.2f}" + (bounds if difference.count > 1 else "")


def band(axes: Any, x: Sequence[float], samples: Sequence[Any], **style: Any) -> None:
    """A line through each sample's mean, within its 95% interval."""
    means = [mean_of(sample) for sample in samples]
    (line,) = axes.plot(x, [mean.value for mean in means], **{"marker": "o", **style})
    lows, highs = [mean.low for mean in means], [mean.high for mean in means]
    axes.fill_between(x, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
