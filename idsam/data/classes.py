"""Which labels are classes, and whether the splits agree on them."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed, quoted

log = logging.getLogger(__name__)

_MAX_LISTED = 20


def labelled_rows(splits: Sequence[np.ndarray], marks: Collection[str]) -> list[np.ndarray]:
    """For the training split and any test split, the rows whose label is a class.

    `marks` are the labels that mean "none". Without them, a -1 that training lacks is one.
    """
    train_labels = {str(label) for label in np.unique(splits[0])}
    if not marks and "-1" not in train_labels:
        marks = ["-1"]
    elif not marks and _may_be_a_mark(train_labels):
        log.warning(
            "The label -1 counts as a class. If it marks rows that have no label, set "
            "--config.data.unlabelled=-1"
        )
    elif unused := set(marks) - {str(label) for each in splits for label in np.unique(each)}:
        log.warning("data.unlabelled names %s, which is no row's label", listed(sorted(unused)))
    kept = []
    for name, labels in zip(("training", "test"), splits, strict=False):
        values = np.unique(labels)
        is_marked = np.isin(labels, values[np.isin(values.astype(str), list(marks))])
        if is_marked.any():
            found = listed(np.unique(labels[is_marked]).astype(str))
            log.info("%d %s rows are left out as unlabelled (%s)", is_marked.sum(), name, found)
        kept.append(np.flatnonzero(~is_marked))
    return kept


def _may_be_a_mark(labels: set[str]) -> bool:
    return "-1" in labels and labels != {"-1", "1"}


def check_test_classes(train: Collection[str], test: Collection[str]) -> None:
    """Refuse a test split whose class names cannot be meant as they stand."""
    unseen, untested = sorted(set(test) - set(train)), sorted(set(train) - set(test))
    by_spelling = {_plain(name): name for name in untested}
    if twins := [name for name in unseen if _plain(name) in by_spelling]:
        raise InputError(
            f"The test split has the class {twins[0]!r} where the training split has "
            f"{by_spelling[_plain(twins[0])]!r}. Spell each class the same in both."
        )
    if len(unseen) == len(set(test)):
        raise InputError(
            f"The test split's classes ({listed(unseen)}) are none of the training split's "
            f"({listed(untested)}). Use the same names in both. If those examples have no "
            f"labels, set --config.data.unlabelled={unseen[0]}"
        )


def _plain(name: str) -> str:
    return re.sub(r"[^\w<>=+]|_", "", name.casefold()) or name


def log_counts(class_names: Sequence[str], labels: dict[str, np.ndarray]) -> None:
    """Each split's size and classes. `labels` has class numbers by split, "train" among them."""
    counts = {name: np.bincount(each, minlength=len(class_names)) for name, each in labels.items()}
    for name, by_class in counts.items():
        present = [f"{class_names[c]}: {by_class[c]:,}" for c in np.flatnonzero(by_class).tolist()]
        log.info(
            "%s split: %s examples of %d classes (%s)",
            *(name.capitalize(), f"{by_class.sum():,}", len(present), listed(present, _MAX_LISTED)),
        )
    unseen = (sum(counts.values()) > 0) & (counts["train"] == 0)
    if unseen.any():
        log.warning(
            "The training split has no example of %s, so those will count as mistakes. If a label "
            "means 'no label', name it in data.unlabelled",
            quoted(class_names[c] for c in np.flatnonzero(unseen).tolist()),
        )
