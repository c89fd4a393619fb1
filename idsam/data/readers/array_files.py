"""Data sets in array files: which array is which, and which axis is which."""

import dataclasses
import logging
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.errors import InputError, check_choice
from idsam.common.phrases import counted
from idsam.data.classes import flatten_labels
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.readers import binary
from idsam.data.tokens import TOKEN_LAYOUTS, check_not_tokens, token_split

log = logging.getLogger(__name__)

LAYOUTS = ("channels_last", "channels_first", "grey", "features", *TOKEN_LAYOUTS)
_CHANNEL_COUNTS = (1, 3, 4)
_LABEL_KEYS = ["labels", "y", "target", "targets"]
# The examples' key, and their labels' keys. Case does not matter.
_TRAIN_KEYS = {
    "x_train": ["y_train"],
    "train_x": ["train_y"],
    "train_images": ["train_labels"],
    **dict.fromkeys(("images", "x", "data", "embeddings", "features"), _LABEL_KEYS),
}
_GROUP_KEYS = ("groups", "group", "groups_train", "train_groups")
_SPARSE_KEYS = {"data", "format", "shape"}  # As scipy.sparse.save_npz writes them.
_TEST_KEYS = {"x_test": ["y_test"], "test_x": ["test_y"], "test_images": ["test_labels"]}


def read_arrays(path: Path, options: ReadOptions) -> Dataset:
    arrays, key = _named_arrays(path, options.key)
    by_lower = {name.lower(): name for name in arrays}

    def first(names: Iterable[str]) -> str | None:
        return next((by_lower[name] for name in names if name in by_lower), None)

    def split(key: str, labels_key: str | None, source: object = path) -> Split:
        labels = None
        if labels_key and options.with_labels:
            others = f" or one of the arrays {', '.join(arrays)}" if len(arrays) > 1 else ""
            labels = arrays[labels_key]() if labels_key in arrays else side_file(labels_key, others)
        return array_split(arrays[key](), labels, source, options)

    key = key or (next(iter(arrays)) if len(arrays) == 1 else first(_TRAIN_KEYS))
    if key is None or key not in arrays:
        raise InputError(
            f"{path} holds the arrays: {', '.join(arrays) or 'none'}. Name the one with the "
            "examples with --key (in a config: data.key)."
        )
    usual = first((_TRAIN_KEYS | _TEST_KEYS).get(key.lower(), []))
    train = split(key, options.labels or usual)
    groups_key = options.groups or first(_GROUP_KEYS)
    if groups_key in arrays and options.with_labels:
        groups = arrays[groups_key]()
        if options.groups or groups.size == len(train):
            train = with_groups(train, groups, f"{path} (array {groups_key})")
    test_key = first(_TEST_KEYS) if key.lower() in _TRAIN_KEYS else None
    if test_key is None:
        return Dataset(train)

    is_chosen = options.labels not in (None, usual) and not options.test_labels
    counterpart = first(_test_names(str(options.labels).lower())) if is_chosen else None
    test_labels = options.test_labels or counterpart or first(_TEST_KEYS[test_key.lower()])
    test = split(test_key, test_labels, f"The test split of {path}")
    if is_chosen and not counterpart and train.labels is not None and test.labels is not None:
        # Labels under an unusual name are the usual ones if the file has no others.
        theirs = split(key, usual).labels
        is_usual = theirs is None or np.array_equal(train.labels, theirs)
        if not (is_usual and _same_classes(train.labels, test.labels)):
            raise InputError(
                f"{path}: the training labels are {options.labels}, and the test labels "
                f"{test_labels} may be of other classes. Name the test labels that go with them "
                "with data.test_labels."
            )
    return Dataset(train, test)


def _named_arrays(path: Path, key: str | None) -> tuple[dict[str, Callable[[], Any]], str | None]:
    """By name, what reads each array. `key` is given back where the file has arrays to choose."""
    if path.suffix.lower() == ".safetensors":
        return {n: partial(binary.read_tensor, path, n) for n in binary.safetensors_keys(path)}, key
    if path.suffix.lower() == ".npz":
        names = binary.npz_keys(path)
        if set(names) >= _SPARSE_KEYS and key is None:
            return {"x": partial(binary.read_sparse, path)}, None
        return {name: partial(binary.read_npz_array, path, name) for name in names}, key
    files = {"x": path} if path.suffix.lower() == ".npy" else _idx_files(path)
    return {name: partial(binary.read_array, file) for name, file in files.items()}, None


def _idx_files(path: Path) -> dict[str, Path]:
    """An IDX file, with the labels and the test split that lie beside it under MNIST's names."""

    def sibling(file: Path | None, pattern: str, replacement: str) -> Path | None:
        stem, is_new = re.subn(pattern, replacement, file.name.removesuffix(".gz") if file else "")
        files = (path.parent / stem, path.parent / f"{stem}.gz")
        return next((each for each in files if is_new and each.exists()), None)

    test = sibling(path, "train", "t10k") or sibling(path, "train", "test")
    y_train, y_test = (sibling(each, r"images(.idx)3", r"labels\g<1>1") for each in (path, test))
    found = {"x_train": path, "y_train": y_train, "x_test": test, "y_test": y_test}
    return {name: file for name, file in found.items() if file}


def _test_names(name: str) -> list[str]:
    """What the test labels that go with these training labels may be called."""
    if "train" in name:
        return [name.replace("train", "test")]
    words = name.split("_")
    return ["_".join([*words[:at], "test", *words[at:]]) for at in range(len(words) + 1)]


def _same_classes(train: np.ndarray, test: np.ndarray) -> bool:
    """Whether the test labels' classes are among the training labels', and most of them."""
    known, tested = set(train.tolist()), set(test.tolist()) - {-1}
    return not tested or (tested <= known and 2 * len(tested) > min(len(known), len(test) / 4))


def arrange(array: np.ndarray, layout: str | None, source: object) -> np.ndarray:
    """A view of `array` as (n, height, width, channels) or (n, features)."""
    if array.dtype.kind not in "buif":
        raise InputError(f"{source} holds values of type {array.dtype}; they must be real numbers.")
    layout = layout or _evident_layout(array.shape)
    if layout is None:
        raise InputError(
            f"{source} has shape {array.shape}, which does not show where the channels are. Set "
            f"--layout (in a config: data.layout) to one of: {', '.join(LAYOUTS)}."
        )
    check_choice("The layout", layout, LAYOUTS)
    if layout == "features":
        return array.reshape(len(array), -1)
    if array.ndim != (3 if layout == "grey" else 4):
        raise InputError(f"{source} has shape {array.shape}, which the layout {layout} cannot fit.")
    if layout == "grey":
        return array[..., None]
    return array if layout == "channels_last" else array.transpose(0, 2, 3, 1)


def _as_batch(array: np.ndarray, options: ReadOptions, source: object) -> np.ndarray:
    """The array with an axis of examples, if it is just one picture for a trained model."""
    if not options.is_for_prediction or options.picture_shape is None:
        return array
    size, layout = options.picture_shape[:2], options.layout
    if array.ndim == 2 and (array.shape == size or layout == "grey"):
        return array[None]
    if array.ndim != 3 or layout in ("grey", "features"):
        return array
    if layout or (array.shape[2] in _CHANNEL_COUNTS and array.shape[1:] != size):
        return array[None]
    if len(array) == options.picture_shape[2] > 1:
        raise InputError(
            f"{source} has shape {array.shape}. Set --layout to channels_first if it is one "
            f"picture, or to grey if it is {len(array)}."
        )
    return array


def _evident_layout(shape: tuple[int, ...]) -> str | None:
    if len(shape) <= 2:
        return "features"
    first, last = shape[1] in _CHANNEL_COUNTS, shape[-1] in _CHANNEL_COUNTS
    if len(shape) == 3:  # With 3 at an end, it may be one colour picture or flattened ones.
        return None if 3 in (shape[1], shape[2]) else "grey"
    if len(shape) == 4 and first != last:
        return "channels_first" if first else "channels_last"
    return None


def side_file(name: str, alternative: str = "") -> np.ndarray:
    """Labels or groups that lie in a file of their own."""
    path = Path(name).expanduser()
    if not path.is_file() or not (path.suffix.lower() == ".npy" or binary.is_idx(path)):
        raise InputError(f"{name!r} must be an existing .npy or IDX file{alternative}.")
    return binary.read_array(path)


def with_groups(split: Split, groups: np.ndarray, name: str) -> Split:
    if groups.size != len(split):
        raise InputError(
            f"{name} has {groups.size:,} groups for {len(split):,} examples. Give one for each."
        )
    names, numbers = np.unique(groups.ravel(), return_inverse=True, equal_nan=False)
    log.info("%s puts the examples into %s", name, counted(len(names), "group"))
    return dataclasses.replace(split, groups=numbers, group_names=names.astype(str))


def array_split(rows: Rows, labels: Any, source: object, options: ReadOptions) -> Split:
    if options.layout in TOKEN_LAYOUTS:
        return token_split(rows, labels, options.layout, source)
    if options.may_be_tokens and not options.layout:
        check_not_tokens(rows, source)
    if isinstance(rows, np.ndarray):
        rows = arrange(_as_batch(rows, options, source), options.layout, source)
    return Split(rows, None if labels is None else flatten_labels(labels, len(rows), source))
