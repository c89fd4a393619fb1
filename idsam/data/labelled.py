"""The labelled examples of a source, with their classes numbered."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import counted, listed
from idsam.data import classes
from idsam.data.batches import Examples
from idsam.data.dataset import Dataset, Modality, ReadOptions, Split
from idsam.data.named_columns import by_column_name, column_names
from idsam.data.readers import sources
from idsam.data.readers.array_files import with_groups
from idsam.data.readers.containers import side_file
from idsam.data.tables.table import is_table

log = logging.getLogger(__name__)

_MANY_GROUPS = 10  # Fewer may be conditions or sites, which every split should have.


@dataclass(frozen=True)
class Labelled:
    splits: list[Examples]  # The training split, then the test split if there is one.
    class_names: tuple[str, ...]
    modality: Modality
    num_extra: int  # The last rows of the training source, which come from the extra split.


def read_labelled(
    source: Any,
    options: ReadOptions,
    test_source: str | None = None,
    unlabelled: Collection[str] = (),
    is_settled: bool = False,
) -> Labelled:
    """`is_settled` says that a stored run has already taken these labels for classes."""
    name = source if isinstance(source, str | os.PathLike) else "The data"
    dataset = _read_grouped(source, replace(options, test_labels=None) if test_source else options)
    if dataset.train.labels is None:
        by_folder = "Put every picture in a subfolder named after its class, or name"
        how = by_folder if dataset.modality is Modality.PICTURES else "Name"
        raise InputError(
            f"{name} has no labels. {how} the labels' column, array or .npy file with "
            "--config.data.labels."
        )
    test = _read_test(test_source, dataset, options) if test_source else dataset.test
    given = [(s, s.labels) for s in (dataset.train, test) if s and s.labels is not None]
    splits = [Examples(s.examples, np.arange(len(s)), labels, s.groups) for s, labels in given]
    rows = classes.labelled_rows([s.labels for s in splits], unlabelled, options.classes)
    if not len(rows[0]):
        raise InputError(f"{name} has no labelled row to train on.")
    splits = [split.subset(kept) for split, kept in zip(splits, rows, strict=True) if len(kept)]
    class_names, numbers = classes.number_classes([s.labels for s in splits], dataset.label_names)
    splits = [replace(split, labels=each) for split, each in zip(splits, numbers, strict=True)]
    if len(class_names) < 2:
        raise InputError(f"Every label is {class_names[0]!r}; training needs at least two classes.")
    if dataset.modality is Modality.FEATURES and not is_settled:
        classes.check_not_quantity(class_names, np.bincount(np.concatenate(numbers)), options)
    if test and len(splits) == 2:
        _check_test(dataset, test)
        classes.check_test_classes(*([class_names[c] for c in np.unique(s.labels)] for s in splits))
    return Labelled(splits, class_names, dataset.modality, dataset.num_extra)


def _read_grouped(source: Any, options: ReadOptions) -> Dataset:
    """A reader finds the groups that lie in its source. A file of them suits any source."""
    name = None if options.groups == "none" else options.groups
    if name and Path(name).expanduser().is_file():
        dataset = sources.read(source, replace(options, groups="none"))
        return replace(dataset, train=with_groups(dataset.train, side_file(name), name))
    dataset = sources.read(source, options)
    if name and dataset.train.groups is None:
        raise InputError(f"data.groups is {name!r}, which is no column, array or .npy file.")
    found = sorted(_group_names(dataset.train))
    are_unasked = not options.groups and not is_table(dataset.train.examples)
    if are_unasked and 0 < len(found) < _MANY_GROUPS:
        raise InputError(
            f"The array of groups has only the values {listed(found)}. If each must stay in one "
            "split, set data.groups to that array's name, and otherwise data.groups=none."
        )
    return dataset


def _read_test(source: str, training: Dataset, options: ReadOptions) -> Split:
    """The test split of `source` if it has one, and else all of it."""
    if options.labels and not options.test_labels and Path(options.labels).expanduser().is_file():
        raise InputError(
            f"data.labels names a file, {options.labels}. Name the labels of {source} too, with "
            "--config.data.test_labels."
        )
    examples: Any = training.train.examples
    options = replace(
        options,
        labels=options.test_labels or options.labels,
        test_labels=None,
        extra_split=None,
        groups=options.groups if is_table(examples) else "none",
        picture_shape=examples.shape[1:] if training.modality is Modality.PICTURES else None,
        kinds=examples.kinds if is_table(examples) else None,
    )
    dataset = sources.read(source, options)
    split = dataset.test or dataset.train
    if split.labels is None:
        raise InputError(
            f"data.test_source, {source}, has no labels. Name them with --config.data.test_labels."
        )
    if training.test:
        log.info("data.test_source takes the place of the data's own test split")
    return replace(split, examples=by_column_name(split.examples, column_names(examples), source))


def _check_test(training: Dataset, test: Split) -> None:
    """A table's columns are matched by its preprocessor."""
    train, ours, theirs = training.train, training.train.examples.shape[1:], test.examples.shape[1:]
    if ours != theirs and Modality.PICTURES in (training.modality, Modality.of(theirs)):
        raise InputError(
            f"The training examples have shape {ours}, but the test examples {theirs}. Save both "
            "in the same way."
        )
    if shared := sorted(_group_names(train) & _group_names(test)):
        log.warning(
            "The test split shares %s with the training split, such as %r. It is scored as it was "
            "given, so the score is not one on new groups",
            *(counted(len(shared), "group"), shared[0]),
        )


def _group_names(split: Split) -> set[str]:
    return set() if split.group_names is None else set(split.group_names.tolist()) - {""}
