"""Data sets in array files: which array is which, and which axis is which."""

import dataclasses
import functools
import logging
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError, check_choice
from idsam.common.phrases import counted
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.labels import flatten_labels
from idsam.data.readers import binary
from idsam.data.tokens import TOKEN_LAYOUTS, check_not_tokens, token_split

log = logging.getLogger(__name__)

LAYOUTS = ("channels_last", "channels_first", "grey", "features", *TOKEN_LAYOUTS)
_CHANNEL_COUNTS = (1, 3, 4)
# The examples' key, and their labels' keys. Case does not matter.
_TRAIN_KEYS = {
    "x_train": ["y_train"],
    "train_x": ["train_y"],
    "train_images": ["train_labels"],
    **{
        key: ["labels", "y", "target", "targets"]
        for key in ("images", "x", "data", "embeddings", "features")
    },
}
_GROUP_KEYS = ("groups", "group", "groups_train", "train_groups")
_SPARSE_KEYS = {"data", "format", "shape"}  # As scipy.sparse.save_npz writes them.
_TEST_KEYS = {"x_test": ["y_test"], "test_x": ["test_y"], "test_images": ["test_labels"]}


def read_archive(path: Path, options: ReadOptions) -> Dataset:
    """An .npz or safetensors file: named arrays."""
    is_npz = path.suffix.lower() == ".npz"
    keys = binary.npz_keys(path) if is_npz else binary.safetensors_keys(path)
    array = functools.partial(binary.read_npz_array if is_npz else binary.read_tensor, path)
    by_lower = {key.lower(): key for key in keys}

    def first(names: Iterable[str]) -> str | None:
        return next((by_lower[name] for name in names if name in by_lower), None)

    def labels(name: str | None) -> np.ndarray | None:
        if not name or not options.with_labels:
            return None
        others = f" or one of the arrays {', '.join(keys)}"
        return array(name) if name in keys else _label_file(name, others)

    if is_npz and set(keys) >= _SPARSE_KEYS and options.key is None:
        rows, found = binary.read_sparse(path), labels(options.labels)
        flat = None if found is None else flatten_labels(found, len(rows), path)
        return Dataset(Split(rows, flat))
    train_key = options.key or (keys[0] if len(keys) == 1 else first(_TRAIN_KEYS))
    if train_key is None or train_key not in keys:
        raise InputError(
            f"{path} holds the arrays: {', '.join(keys) or 'none'}. Name the one with the "
            "examples with --key (in a config: data.key)."
        )
    usual = first((_TRAIN_KEYS | _TEST_KEYS).get(train_key.lower(), []))
    train = _split(array(train_key), labels(options.labels or usual), path, options)
    groups_key = options.groups or first(_GROUP_KEYS)
    if groups_key in keys and options.with_labels:
        groups = array(groups_key)
        if options.groups or groups.size == len(train):
            train = with_groups(train, groups, f"{path} (array {groups_key})")
    test_key = first(_TEST_KEYS) if train_key.lower() in _TRAIN_KEYS else None
    if test_key is None:
        return Dataset(train)

    test_labels = options.test_labels or first(_TEST_KEYS[test_key.lower()])
    is_chosen = options.with_labels and options.labels not in (None, usual)
    if is_chosen and not options.test_labels:
        counterpart = first(_test_names(str(options.labels).lower()))
        # Labels under an unusual name are the usual ones if the file has no others.
        is_usual = usual is None or _are_equal(train.labels, array(usual), path)
        if counterpart is None and test_labels and not is_usual:
            raise _unmatched_labels(path, options, test_labels)
        test_labels = counterpart or test_labels
    test = _split(array(test_key), labels(test_labels), path, options)
    if is_chosen and not options.test_labels and not counterpart and not _same_classes(train, test):
        raise _unmatched_labels(path, options, test_labels)
    return Dataset(train, test)


def _test_names(name: str) -> list[str]:
    """What the test labels that go with these training labels may be called."""
    if "train" in name:
        return [name.replace("train", "test")]
    words = name.split("_")
    return ["_".join([*words[:at], "test", *words[at:]]) for at in range(len(words) + 1)]


def _are_equal(labels: np.ndarray | None, others: np.ndarray, path: Path) -> bool:
    return labels is not None and np.array_equal(labels, flatten_labels(others, len(labels), path))


def _same_classes(train: Split, test: Split) -> bool:
    """Whether the test split's classes are among the training split's, and most of them."""
    if train.labels is None or test.labels is None:
        return True
    known, tested = set(train.labels.tolist()), set(test.labels.tolist()) - {-1}
    return not tested or (tested <= known and 2 * len(tested) > min(len(known), len(test) / 4))


def _unmatched_labels(path: Path, options: ReadOptions, usual: object) -> InputError:
    return InputError(
        f"{path}: the training labels are {options.labels}, and the test labels {usual} may be of "
        "other classes. Name the test labels that go with them with data.test_labels."
    )


def read_npy(path: Path, options: ReadOptions) -> Dataset:
    labels = _label_file(options.labels) if options.labels and options.with_labels else None
    return Dataset(_split(binary.read_array(path), labels, path, options))


def read_idx(path: Path, options: ReadOptions) -> Dataset:
    """An IDX file, with the labels and the test split that lie beside it under MNIST's names."""

    def sibling(name: str, original: Path) -> Path | None:
        stem = name.removesuffix(".gz")
        files = (path.with_name(stem), path.with_name(f"{stem}.gz"))
        is_new = stem != original.name.removesuffix(".gz")
        return next((file for file in files if is_new and file.exists()), None)

    def split(images: Path, given_labels: str | None) -> Split:
        file = given_labels or sibling(
            re.sub(r"images(.idx)3", r"labels\g<1>1", images.name), images
        )
        labels = _label_file(str(file)) if file and options.with_labels else None
        return _split(binary.read_array(images), labels, images, options)

    tests = (sibling(path.name.replace("train", name), path) for name in ("t10k", "test"))
    test = next(filter(None, tests), None)
    train = split(path, options.labels)
    if test is None:
        return Dataset(train)
    tested = split(test, options.test_labels)
    is_chosen = options.labels and not options.test_labels
    if is_chosen and tested.labels is not None:
        usual = split(path, None).labels
        is_usual = usual is None or _are_equal(train.labels, usual, path)
        if not (is_usual and _same_classes(train, tested)):
            raise _unmatched_labels(path, options, f"beside {test.name}")
    return Dataset(train, tested)


def arrange(array: np.ndarray, layout: str | None, source: Path) -> np.ndarray:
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


def as_batch(array: np.ndarray, options: ReadOptions, source: Path) -> np.ndarray:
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


def _label_file(name: str, alternative: str = "") -> np.ndarray:
    path = Path(name).expanduser()
    if not path.is_file() or not (path.suffix.lower() == ".npy" or binary.is_idx(path)):
        raise InputError(f"{name!r} must be an existing .npy or IDX file{alternative}.")
    return binary.read_array(path)


def with_groups(split: Split, groups: np.ndarray | str, name: str) -> Split:
    """`groups` has a value for each example, or is the name of a file that does."""
    groups = _label_file(groups) if isinstance(groups, str) else groups
    if groups.size != len(split):
        raise InputError(
            f"{name} has {groups.size:,} groups for {len(split):,} examples. Give one for each."
        )
    names, numbers = np.unique(groups.ravel(), return_inverse=True, equal_nan=False)
    log.info("%s puts the examples into %s", name, counted(len(names), "group"))
    return dataclasses.replace(split, groups=numbers, group_names=names.astype(str))


def _split(array: np.ndarray, labels: np.ndarray | None, path: Path, options: ReadOptions) -> Split:
    if options.layout in TOKEN_LAYOUTS:
        return token_split(array, labels, options.layout, path)
    if options.may_be_tokens and not options.layout:
        check_not_tokens(array, path)
    flat = None if labels is None else flatten_labels(labels, len(array), path)
    return Split(arrange(as_batch(array, options, path), options.layout, path), flat)
