"""The labelled examples of a source, with their classes numbered."""

import dataclasses
import logging
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError
from idsam.data.batches import Examples
from idsam.data.classes import check_test_classes, labelled_rows
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.labels import number_classes
from idsam.data.readers import sources

log = logging.getLogger(__name__)

_FEW_CLASSES = 20


@dataclass(frozen=True)
class Labelled:
    splits: list[Examples]  # The training split, then the test split if there is one.
    class_names: tuple[str, ...]
    num_extra: int  # The last rows of the training source, which come from the extra split.


def read_labelled(
    source: Any,
    options: ReadOptions,
    test_source: str | None = None,
    unlabelled: Collection[str] = (),
) -> Labelled:
    name = source if isinstance(source, str | os.PathLike) else "The data"
    own_options = dataclasses.replace(options, test_labels=None) if test_source else options
    dataset = sources.read(source, own_options)
    if dataset.train.labels is None:
        raise InputError(f"{name} has no labels. {_how_to_label(dataset.train)}")
    test = _read_test(test_source, dataset, options) if test_source else dataset.test
    pairs = [(s.examples, s.labels) for s in (dataset.train, test) if s and s.labels is not None]
    if "-1" in options.classes:
        rows = [np.flatnonzero(~np.isin(y.astype(str), list(unlabelled))) for _, y in pairs]
    else:
        rows = labelled_rows([labels for _, labels in pairs], unlabelled)
    if not len(rows[0]):
        raise InputError(f"{name} has no labelled row to train on.")
    kept = [(x, each, y[each]) for (x, y), each in zip(pairs, rows, strict=True) if len(each)]
    class_names, numbers = number_classes([labels for *_, labels in kept], dataset.label_names)
    splits = [Examples(x, each, y) for (x, each, _), y in zip(kept, numbers, strict=True)]
    _check_classes(splits, class_names)
    if len(splits) == 2:
        _check_shapes(*splits)
        check_test_classes(*([class_names[c] for c in np.unique(s.labels)] for s in splits))
    return Labelled(splits, class_names, dataset.num_extra)


def _how_to_label(split: Split) -> str:
    naming = "the labels' column, array or .npy file with --config.data.labels."
    if len(split.examples.shape) == 2:
        return f"Name {naming}"
    return f"Put every picture in a subfolder named after its class, or name {naming}"


def _read_test(source: str, training: Dataset, options: ReadOptions) -> Split:
    """The test split of `source` if it has one, and else all of it."""
    if options.labels and not options.test_labels and Path(options.labels).expanduser().is_file():
        raise InputError(
            f"data.labels names a file, {options.labels}. Name the labels of {source} too, with "
            "--config.data.test_labels."
        )
    shape: Any = training.train.examples.shape[1:]
    options = dataclasses.replace(
        options,
        labels=options.test_labels or options.labels,
        test_labels=None,
        extra_split=None,
        picture_shape=shape if len(shape) == 3 else None,
    )
    dataset = sources.read(source, options)
    split = dataset.test or dataset.train
    if split.labels is None:
        raise InputError(
            f"data.test_source, {source}, has no labels. Name them with --config.data.test_labels."
        )
    if training.test:
        log.info("data.test_source takes the place of the data's own test split")
    return split


def _check_classes(splits: list[Examples], class_names: tuple[str, ...]) -> None:
    if len(class_names) < 2:
        raise InputError(f"Every label is {class_names[0]!r}; training needs at least two classes.")
    num_rows, is_table = sum(map(len, splits)), len(splits[0].source.shape) == 2
    if is_table and len(class_names) > max(_FEW_CLASSES, num_rows / 2):
        raise InputError(
            f"The labels have {len(class_names):,} different values in {num_rows:,} rows, so they "
            "are no classes. Name the column of classes with --config.data.labels."
        )


def _check_shapes(train: Examples, test: Examples) -> None:
    """A table's columns are matched by its preprocessor."""
    ours, theirs = train.source.shape[1:], test.source.shape[1:]
    if ours != theirs and (len(ours), len(theirs)) != (1, 1):
        raise InputError(
            f"The training examples have shape {ours}, but the test examples {theirs}. Save both "
            "in the same way."
        )
