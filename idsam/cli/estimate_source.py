"""The examples that `idsam estimate` measures."""

import argparse
import dataclasses
import logging
from collections import Counter
from typing import Any

import numpy as np

from idsam.common.arrays import Rows, row_size, take
from idsam.common.errors import InputError
from idsam.data.dataset import Dataset, ReadOptions
from idsam.data.preprocessing.columns import Columns, chosen_scale, is_table
from idsam.data.readers import sources
from idsam.data.tables.names import counted, listing

log = logging.getLogger(__name__)

_SAMPLE_VALUES = 2**23
_SCALINGS = {
    "standard": "each column of numbers has mean 0 and deviation 1",
    "none": "the numbers keep their units",
}


def read_source(arguments: argparse.Namespace) -> tuple[Dataset, dict[str, Any]]:
    """The data as numbers, and what was done to it, for the findings."""
    single = ("key", "labels", "layout", "image_size", "data_dir", "encoding", "decimal")
    options = {name: getattr(arguments, name) for name in (*single, "identifier")}
    options |= {
        name: tuple(getattr(arguments, name)) for name in ("ignore", "numbers", "categories")
    }
    chosen_scale(arguments.scale, np.empty((0, 0)))  # Refuses an unknown one before the reading.
    dataset = sources.read(
        arguments.source, ReadOptions(**options, with_labels=arguments.per_class)
    )
    if arguments.per_class and dataset.train.labels is None:
        raise InputError(
            f"--per-class needs labels, and {arguments.source} has none. See --labels."
        )
    examples = dataset.train.examples
    scale = chosen_scale(arguments.scale, examples)
    if not is_table(examples) and scale == "none":
        if len(examples.shape) != 2:
            return dataset, {}
        return dataset, {"scale": scale, "dominant_columns": _dominant(examples, None)}

    columns = Columns.fit(examples, np.arange(len(examples)), scale)
    # Unscaled, a column's offset may take all the digits that float32 has.
    dtype = np.float32 if scale == "standard" else np.float64
    rows, num_filled = columns.features(examples, arguments.source, dtype)
    findings = {
        "scale": scale,
        "num_filled": num_filled,
        "dominant_columns": _dominant(rows, columns.feature_columns),
    }
    if is_table(examples):
        findings["num_rows_left_out"] = examples.num_left_out
        findings["columns"] = {
            "numbers": columns.numbers,
            "categories": [name for name, *_ in columns.categories],
            "left_out": columns.left_out,
        }
    train = dataclasses.replace(dataset.train, examples=rows)
    return dataclasses.replace(dataset, train=train), findings


def preparation_text(findings: dict[str, Any]) -> str:
    """What `read_source` did, in words."""
    sentences = [f"Scaling: {findings['scale']} ({_SCALINGS[findings['scale']]})."]
    if columns := findings.get("columns"):
        sentences.append(
            f"Columns: {len(columns['numbers']):,} of numbers, {len(columns['categories']):,} of "
            f"categories, {len(columns['left_out']):,} left out."
        )
    if count := findings.get("num_rows_left_out"):
        sentences.append(f"Left out {counted(count, 'row')}.")
    if count := findings.get("num_filled"):
        sentences.append(f"Filled {counted(count, 'missing number')} with the column's median.")
    return " ".join(sentences)


def _dominant(rows: Rows, names: list[str] | None) -> list[str]:
    """The few columns, if any, that make most of the distance. A warning names them."""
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
        listing(dominant),
    )
    return dominant
