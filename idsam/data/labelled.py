"""The labelled examples of a source, with their classes numbered."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError, ask
from idsam.common.phrases import listed
from idsam.data import classes
from idsam.data.batches import Examples
from idsam.data.dataset import Dataset, Modality, ReadOptions, Split
from idsam.data.giveaways import doubts_of_label_columns
from idsam.data.groups import doubts_of_blanks, group_of_each_row, people_in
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
    # For each test example, whether training has its group. None unless both splits name theirs.
    is_of_training_group: np.ndarray | None = None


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
    labelled = Labelled(splits, class_names, dataset.modality, dataset.num_extra)
    if not is_settled and options.questions == "ask":
        _ask_doubts(name, labelled, dataset.train, test, options)
    if not test or len(splits) == 1:
        return labelled
    _check_test(dataset, test)
    classes.check_test_classes(*([class_names[c] for c in np.unique(s.labels)] for s in splits))
    return replace(labelled, is_of_training_group=_in_both(dataset.train, test, splits, options))


def _ask_doubts(
    name: object, labelled: Labelled, train: Split, test: Split | None, options: ReadOptions
) -> None:
    """A table's own doubts join these. If there are none, they are asked with its numbers'."""
    examples = labelled.splits[0]
    trained = [labelled.class_names[c] for c in np.unique(examples.labels)]
    doubts = classes.doubts_of_minus_one(trained, options)
    if options.blank_groups is None:
        doubts += doubts_of_blanks(train, "the training split")
        doubts += doubts_of_blanks(test, "the test split") if test else []
    if is_table(train.examples):
        doubts = [*train.examples.doubts, *doubts] if doubts else []
    elif labelled.modality is Modality.FEATURES:
        doubts += doubts_of_label_columns(examples, options)
    ask(name, doubts)


def _in_both(
    train: Split, test: Split, labelled: list[Examples], options: ReadOptions
) -> np.ndarray | None:
    """Which labelled test examples are of a group, or a person, that training has too."""
    ours, theirs = (group_of_each_row(split) for split in (train, test))
    if ours is None and options.groups is None:
        ours, theirs = (people_in(split.examples) for split in (train, test))
    if ours is None or theirs is None:
        return None
    ours, theirs = ours[labelled[0].rows], theirs[labelled[1].rows]
    return np.isin(theirs, ours) & (theirs != "")


def _read_grouped(source: Any, options: ReadOptions) -> Dataset:
    """A reader finds the groups that lie in its source. A file of them suits any source."""
    name = None if options.groups == "none" else options.groups
    if name and Path(name).expanduser().is_file():
        dataset = sources.read(source, replace(options, groups="none"))
        train = with_groups(dataset.train, side_file(name), name, options)
        return replace(dataset, train=train)
    dataset = sources.read(source, options)
    if name and dataset.train.groups is None:
        raise InputError(f"data.groups is {name!r}, which is no column, array or .npy file.")
    found = sorted(_group_names(dataset.train))
    are_unasked = not options.groups and dataset.train.groups_header is None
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
        groups=options.groups if is_table(examples) else _test_groups(training.train, options),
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


def _test_groups(train: Split, options: ReadOptions) -> str | None:
    """Under what name another array file has its groups. A file of groups is for training alone."""
    is_file = options.groups and Path(options.groups).expanduser().is_file()
    if train.groups is None or is_file:
        return "none"
    return train.groups_header or options.groups


def _check_test(training: Dataset, test: Split) -> None:
    """A table's columns are matched by its preprocessor."""
    ours, theirs = training.train.examples.shape[1:], test.examples.shape[1:]
    if ours != theirs and Modality.PICTURES in (training.modality, Modality.of(theirs)):
        raise InputError(
            f"The training examples have shape {ours}, but the test examples {theirs}. Save both "
            "in the same way."
        )


def _group_names(split: Split) -> set[str]:
    return set() if split.group_names is None else set(split.group_names.tolist()) - {""}
