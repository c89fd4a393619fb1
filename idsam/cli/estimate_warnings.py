"""`idsam estimate`'s warnings about values and columns that distort the distances."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from idsam.common.arrays import Rows, row_size, take
from idsam.common.phrases import counted, quoted
from idsam.data.tables.table import is_table
from idsam.dimension.fill_values import FillValue, fill_values_in

log = logging.getLogger(__name__)

_MAX_VALUES = 3
_SAMPLE_VALUES = 2**23


def warn_of_fill_values(examples: Rows, numbers: list[str] | None = None) -> list[dict[str, Any]]:
    """The most frequent suspects among the values as read. `numbers` are a table's columns."""
    counts: Counter[float] = Counter()
    columns = defaultdict(list)
    for column, found in _by_column(examples, numbers or []):
        counts[found.value] += found.num_cells
        columns[found.value].append(column)
    suspects = counts.most_common(_MAX_VALUES)
    for value, count in suspects:
        log.warning(
            "%.7g looks like a fill value: it lies far from all other values, in %s of %s. It is "
            "measured as a number, which distorts the distances. If it means missing, remove its "
            "rows, or make it NaN or an empty cell and use --scale=standard, which fills those in.",
            value,
            counted(count, "cell"),
            quoted(columns[value]),
        )
    return [
        {"value": value, "num_cells": count, "columns": columns[value]} for value, count in suspects
    ]


def _by_column(examples: Rows, numbers: list[str]) -> Iterator[tuple[str, FillValue]]:
    if not is_table(examples):
        yield from ((f"column{found.feature + 1}", found) for found in fill_values_in(examples))
        return
    for name in numbers:
        values = examples.columns[name].numbers.values
        yield from ((name, found) for found in fill_values_in(values))


def warn_of_dominant_columns(rows: Rows, names: list[str] | None) -> list[str]:
    """The few columns, if any, that make most of the distance."""
    sample = take(rows, np.arange(0, len(rows), 1 + len(rows) * row_size(rows) // _SAMPLE_VALUES))
    # The mean squared distance between two rows is twice the sum of these.
    with np.errstate(all="ignore"):
        variances = sample.var(axis=0, dtype=np.float64)
    by_column: Counter[str] = Counter()
    for at in np.flatnonzero(variances > 0):
        by_column[names[at] if names else f"column{at + 1}"] += variances[at]
    few = by_column.most_common(min(max(1, len(by_column) // 4), 5))
    if len(by_column) < 2 or not np.isfinite(variances).all():
        return []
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
