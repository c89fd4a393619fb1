"""The warning that a few columns make most of the distance."""

import logging
from collections import Counter

import numpy as np

from idsam.common.arrays import Rows, take
from idsam.common.phrases import counted, quoted
from idsam.data.dataset import even_sample

log = logging.getLogger(__name__)

_SAMPLE_VALUES = 2**23


def warn_of_dominant_columns(rows: Rows, names: list[str] | None) -> list[str]:
    """The few columns, if any, that make most of the distance."""
    sample = take(rows, even_sample(rows, np.arange(len(rows)), _SAMPLE_VALUES))
    # The mean squared distance between two rows is twice the sum of these.
    with np.errstate(all="ignore"):
        variances = sample.var(axis=0, dtype=np.float64)
    by_column: Counter[str] = Counter()
    for at in np.flatnonzero(variances > 0):
        by_column[names[at] if names else f"column{at + 1}"] += variances[at]
    if len(by_column) < 2 or not np.isfinite(variances).all():
        return []
    few = by_column.most_common(min(max(1, len(by_column) // 4), 5))
    shares = np.cumsum([variance for _, variance in few]) / by_column.total()
    # Among two or three columns, one may well make more than half.
    enough = np.flatnonzero(shares >= (0.7 if len(by_column) >= 4 else 0.9))
    if not len(enough):
        return []
    dominant = [name for name, _ in few[: enough[0] + 1]]
    log.warning(
        "%.0f%% of the squared distance between rows comes from %s of %s: %s. The dimension says "
        "little about the others; see --scale=standard and --ignore",
        100 * shares[enough[0]],
        len(dominant),
        counted(len(by_column), "column"),
        quoted(dominant),
    )
    return dominant
