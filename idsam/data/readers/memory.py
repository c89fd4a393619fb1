"""A data set from what a Python caller holds: a frame or an array, with its labels."""

import dataclasses
from typing import Any

import numpy as np

from idsam.common.errors import InputError
from idsam.data.array_likes import as_array, checked, is_frame, is_sparse, to_numpy
from idsam.data.classes import flatten_labels
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.readers.axes import array_split

_ARRAY = "The array"


def from_memory(x: Any, y: Any, options: ReadOptions) -> Dataset:
    """`y` holds one label for each row of `x`. For a frame it may instead name a column."""
    if not options.with_labels and not isinstance(y, str):
        y = None
    if is_frame(x):
        return Dataset(_from_frame(x, y, options))
    if isinstance(y, str):
        raise InputError(f"The array has no column {y!r}. Give the labels, one for each row.")
    rows = checked(x) if is_sparse(x) else as_array(x)
    labels = None if y is None else _array_labels(y)
    return Dataset(array_split(rows, labels, _ARRAY, options))


def _from_frame(frame: Any, y: Any, options: ReadOptions) -> Split:
    from idsam.data.tables import frames, reading  # pyarrow is slow to import.

    table = frames.from_frame(frame)
    if hasattr(y, "iloc") and y.shape[1:] == (1,):
        y = y.iloc[:, 0]
    is_named = hasattr(frame, "iloc") and hasattr(y, "iloc") and y.ndim == 1 and y.name is not None
    if is_named and y.name in frame and frame[y.name].equals(y):
        y = str(y.name)  # Were this column left among the features, it would give the answer away.
    if y is None or isinstance(y, str | int):
        name = options.labels if y is None else str(y)
        return reading.as_split(table, dataclasses.replace(options, labels=name))
    labels = to_numpy(y)
    if labels.size != len(table):
        labels = flatten_labels(labels, len(table), table.source)
    options = dataclasses.replace(options, labels=None)
    return reading.as_split(table, options, frames.column_of(labels.ravel(), "labels"))


def _array_labels(y: Any) -> np.ndarray:
    labels = to_numpy(y)
    if labels.dtype.kind in "OT" and labels.size in labels.shape:
        from idsam.data.tables.frames import column_of
        from idsam.data.tables.labels import read_labels

        labels, is_labelled, _ = read_labels(column_of(labels.ravel(), "y"), _ARRAY)
        if not is_labelled.all():
            raise InputError(f"The label of row {is_labelled.argmin()} is missing. Remove the row.")
    return labels
