"""From labels as people store them to classes, on which the splits must agree."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed, quoted
from idsam.data.dataset import ReadOptions
from idsam.data.tables.names import LABEL_NAMES, loose

log = logging.getLogger(__name__)

_MAX_LISTED = 20
_FEW_CLASSES = 20
_NUMBER = re.compile(r"\W{0,2}(?!0\d)\d[\d.,' ]*(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)


def flatten_labels(labels: np.ndarray, count: int, source: object) -> np.ndarray:
    """One integer or string per example, from a vector, a column, a row or one-hot rows."""
    labels = np.array(labels)
    if labels.size == count:
        labels = labels.reshape(count)
    elif labels.ndim == 2 and len(labels) == count:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
            raise InputError(
                f"{source}: the labels have shape {labels.shape} but are not one-hot. "
                "Give each example exactly one class."
            )
        labels = labels.argmax(axis=1)
    else:
        raise InputError(
            f"{source} has {count} examples, but labels of shape {labels.shape}. Give one label "
            "for each."
        )
    if labels.dtype.kind in "SU":
        return np.strings.decode(labels, "utf-8") if labels.dtype.kind == "S" else labels
    if labels.dtype.kind == "f":
        is_whole = np.isfinite(labels) & (labels == np.rint(labels))
        if not is_whole.all():
            row = np.argmin(is_whole)
            raise InputError(
                f"{source}: the label of row {row} is {labels[row]}. Labels must be whole numbers "
                "or text. Regression is out of scope, so group a quantity into classes."
            )
    return labels.astype(np.int64)


def labelled_rows(
    splits: Sequence[np.ndarray], marks: Collection[str], known: Collection[str]
) -> list[np.ndarray]:
    """For the training split and any test split, the rows whose label is a class.

    `marks` are the labels that mean "none". Without them, a -1 is one unless training has it, or it
    is among a stored model's `known` classes.
    """
    present = [set(np.unique(labels).astype(str).tolist()) for labels in splits]
    is_open = not marks and "-1" not in known
    if is_open and "-1" not in present[0]:
        marks = ["-1"]
    elif unused := set(marks).difference(*present):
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


def doubts_of_minus_one(names: Collection[str], options: ReadOptions) -> list[str]:
    """-1 is evidently a class beside -2, or beside just one other."""
    is_alone = [name for name in names if name.startswith("-")] == ["-1"]
    if not is_alone or len(names) < 3 or "-1" in options.classes or _are_called_classes(options):
        return []
    return [
        "some training rows have the label -1. If that means they have no label, set "
        "data.unlabelled=-1. If it is a class, set data.categories=labels."
    ]


def _are_called_classes(options: ReadOptions) -> bool:
    called = ("labels", loose(options.labels)) if options.labels else LABEL_NAMES
    return any(loose(name) in called for name in options.categories)


def number_classes(
    splits: list[np.ndarray], label_names: tuple[str, ...] | None
) -> tuple[tuple[str, ...], list[np.ndarray]]:
    """The classes' names, and each split's labels as positions among them."""
    values, numbers = np.unique(np.concatenate(splits), return_inverse=True)
    names = tuple(label_names[value] if label_names else str(value) for value in values.tolist())
    ends = np.cumsum([len(labels) for labels in splits])
    return names, np.split(numbers.astype(np.int32), ends[:-1])


def check_not_quantity(names: Sequence[str], counts: np.ndarray, options: ReadOptions) -> None:
    """Many different numbers measure something, unless they count even classes from 0 or 1."""
    if len(names) <= _FEW_CLASSES or _are_called_classes(options):
        return
    is_counted = any(set(names) == set(map(str, range(n, n + len(names)))) for n in (0, 1))
    # Drawing the rows at random would already give the counts a variance of their mean.
    are_even = counts.var() - counts.mean() <= (0.4 * counts.mean()) ** 2
    are_numbers = all(map(_NUMBER.fullmatch, names)) and not (is_counted and are_even)
    if are_numbers or len(names) > counts.sum() / 2:
        raise InputError(
            f"The labels have {len(names):,} different values in {counts.sum():,} rows, such as "
            f"{names[0]} and {names[-1]}, so they are a quantity or names, and no classes. "
            "Regression is out of scope: group the values, or name another column with "
            "--config.data.labels. If they are classes, set --config.data.categories=labels."
        )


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
    """Each split's size and classes. `labels` has class numbers by split."""
    counts = {name: np.bincount(each, minlength=len(class_names)) for name, each in labels.items()}
    for name, by_class in counts.items():
        present = [f"{class_names[c]}: {by_class[c]:,}" for c in np.flatnonzero(by_class).tolist()]
        log.info(
            "%s split: %s examples of %d classes (%s)",
            *(name.capitalize(), f"{by_class.sum():,}", len(present), listed(present, _MAX_LISTED)),
        )


def untrained_classes(class_names: Sequence[str], labels: dict[str, np.ndarray]) -> tuple[str, ...]:
    """A caveat, if a class is scored that was never trained on."""
    unseen = np.setdiff1d(np.concatenate(list(labels.values())), labels["train"]).tolist()
    caveat = (
        f"The training split has no example of {quoted(class_names[c] for c in unseen)}, so those "
        "count as mistakes. If a label means 'no label', name it in data.unlabelled."
    )
    return (caveat,) if unseen else ()
