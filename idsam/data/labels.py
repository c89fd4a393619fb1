"""From labels as people store them to class numbers."""

from pathlib import Path

import numpy as np

from idsam.common.errors import InputError


def flatten_labels(labels: np.ndarray, count: int, source: Path) -> np.ndarray:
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


def number_classes(
    splits: list[np.ndarray], label_names: tuple[str, ...] | None
) -> tuple[tuple[str, ...], list[np.ndarray]]:
    """The classes' names, and each split's labels as positions among them."""
    values, numbers = np.unique(np.concatenate(splits), return_inverse=True)
    names = tuple(label_names[value] if label_names else str(value) for value in values.tolist())
    ends = np.cumsum([len(labels) for labels in splits])
    return names, np.split(numbers.astype(np.int32), ends[:-1])
