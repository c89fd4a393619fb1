"""Data sets in array files: which array is which."""

import contextlib
import dataclasses
import logging
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import counted, listed
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.groups import number_groups
from idsam.data.readers.axes import EXAMPLES_LAST, array_split
from idsam.data.readers.containers import Arrays, dense, open_arrays, side_file
from idsam.data.readers.sparse import count_barcodes
from idsam.data.tables.names import option
from idsam.data.tokens import TOKEN_LAYOUTS, without_padding

log = logging.getLogger(__name__)

_LABEL_KEYS = ["labels", "y", "target", "targets"]
# The examples' key, and their labels' keys. Case does not matter.
_TRAIN_KEYS = {
    "x_train": ["y_train"],
    "train_x": ["train_y"],
    "train_images": ["train_labels"],
    **dict.fromkeys(("images", "x", "data", "embeddings", "features"), _LABEL_KEYS),
    "fea": ["gnd"],
    "matrix": _LABEL_KEYS,
}
_GROUP_KEYS = ("groups", "group", "groups_train", "train_groups")
_TEST_KEYS = {"x_test": ["y_test"], "test_x": ["test_y"], "test_images": ["test_labels"]}


def read_arrays(path: Path, options: ReadOptions) -> Dataset:
    arrays, is_keyed, may_be_swapped = open_arrays(path)
    key = _examples_key(path, arrays, options if is_keyed else ReadOptions())
    # The arrays that go with the examples lie beside them, in one HDF5 group or MATLAB struct.
    folder, slash, name = key.rpartition("/")

    def first(names: Iterable[str]) -> str | None:
        return _first(arrays, (folder + slash + each for each in names))

    def beside(key: str) -> np.ndarray:
        others = f" or one of the arrays {', '.join(arrays)}" if len(arrays) > 1 else ""
        return dense(arrays[key]()) if key in arrays else side_file(key, others)

    def split(rows: Any, labels_key: str | None, source: object = path) -> Split:
        labels = beside(labels_key) if labels_key and options.with_labels else None
        return array_split(rows, labels, source, options)

    def grouped(split: Split, key: str | None, is_named: bool = False) -> Split:
        if key not in arrays or not options.with_labels:
            return split
        groups = beside(str(key))
        if not is_named and groups.size != len(split):
            return split
        return with_groups(split, groups, f"{path} (array {key})", options)

    usual = first((_TRAIN_KEYS | _TEST_KEYS).get(name.lower(), []))
    rows, labels_key = arrays[key](), options.labels or usual
    if options.layout in TOKEN_LAYOUTS and (mask_key := first(["attention_mask"])):
        rows = without_padding(rows, beside(mask_key), path)
    if may_be_swapped and options.layout is None:
        counts = [count_barcodes(path)]
        # Labels show the examples' axis even if they are not needed, unless they are a model's.
        if labels_key and (labels_key in arrays or not options.is_for_prediction):
            with contextlib.suppress(InputError):
                counts += beside(labels_key).shape
        options = dataclasses.replace(options, layout=_orientation(path, rows.shape, counts))
    train = split(rows, labels_key)
    groups_key = options.groups or first(_GROUP_KEYS)
    train = grouped(train, groups_key, is_named=bool(options.groups))
    test_key = first(_TEST_KEYS) if name.lower() in _TRAIN_KEYS else None
    if test_key is None:
        return Dataset(train)

    is_chosen = options.labels not in (None, usual) and not options.test_labels
    counterpart = first(_test_names(_last_part(str(options.labels)))) if is_chosen else None
    test_labels = options.test_labels or counterpart or first(_TEST_KEYS[_last_part(test_key)])
    test = split(arrays[test_key](), test_labels, f"The test split of {path}")
    if is_chosen and not counterpart and train.labels is not None and test.labels is not None:
        # Labels under an unusual name are the usual ones if the file has no others.
        theirs = split(rows, usual).labels
        is_usual = theirs is None or np.array_equal(train.labels, theirs)
        if not (is_usual and _same_classes(train.labels, test.labels)):
            raise InputError(
                f"{path}: the training labels are {options.labels}, and the test labels "
                f"{test_labels} may be of other classes. Name the test labels that go with them "
                "with data.test_labels."
            )
    if train.groups is not None:
        test = grouped(test, first(_test_names(_last_part(str(groups_key)))))
    return Dataset(train, test)


def _examples_key(path: Path, arrays: Arrays, options: ReadOptions) -> str:
    usual = [name for each in _TRAIN_KEYS for name in arrays if _last_part(name) == each]
    usual = [name for name in usual if "/" not in name] or usual
    if options.key is not None:
        key = options.key if options.key in arrays else options.key.strip("/").replace(".", "/")
    elif options.trained_key in arrays:
        key = options.trained_key
    elif len({name.rpartition("/")[0] for name in usual}) == 1:  # Not train/x beside test/x.
        key = usual[0]
    else:
        key = next(iter(arrays)) if len(arrays) == 1 else ""
    if key not in arrays:
        raise InputError(
            f"{path} holds the arrays: {listed(arrays, 40) or 'none'}. Name the one with the "
            "examples with --key (in a config: data.key)."
        )
    return key


def _first(arrays: Arrays, names: Iterable[str]) -> str | None:
    by_lower = {name.lower(): name for name in arrays}
    return next((by_lower[name] for name in map(str.lower, names) if name in by_lower), None)


def _last_part(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _orientation(path: Path, shape: tuple[int, ...], counts: Collection[int | None]) -> str | None:
    """The examples are first, unless their labels or names `counts` fit only the last axis."""
    if len(shape) < 2:
        return None
    if shape[-1] in counts and shape[0] not in counts and shape[-1] > 1:
        log.info("%s has shape %s, and its labels or names show the examples last", path, shape)
        return EXAMPLES_LAST
    log.info(
        "%s has shape %s, and its %s rows are taken as the examples. For its columns, set %s to %s",
        *(path, shape, f"{shape[0]:,}", option("layout"), EXAMPLES_LAST),
    )
    return None


def _test_names(name: str) -> list[str]:
    """What the test labels or groups that go with those of training may be called."""
    if "train" in name:
        return [name.replace("train", "test")]
    words = name.split("_")
    return ["_".join([*words[:at], "test", *words[at:]]) for at in range(len(words) + 1)]


def _same_classes(train: np.ndarray, test: np.ndarray) -> bool:
    """Whether the test labels' classes are among the training labels', and most of them."""
    known, tested = set(train.tolist()), set(test.tolist()) - {-1}
    return not tested or (tested <= known and 2 * len(tested) > min(len(known), len(test) / 4))


def with_groups(split: Split, groups: np.ndarray, name: str, options: ReadOptions) -> Split:
    if groups.size != len(split):
        raise InputError(
            f"{name} has {groups.size:,} groups for {len(split):,} examples. Give one for each."
        )
    values, codes = np.unique(groups.ravel(), return_inverse=True)
    texts = np.strings.decode(values, "utf-8") if values.dtype.kind == "S" else values.astype(str)
    # MATLAB's numbers are all floats, and pandas writes a missing text as nan.
    names = np.array([text.strip().removesuffix(".0") for text in texts.tolist()])
    names[np.isin(names, ["nan", "<NA>"])] = ""
    log.info("%s puts the examples into %s", name, counted(len(set(names) - {""}), "group"))
    numbers = number_groups(codes, names[codes] != "", options.blank_groups)
    return dataclasses.replace(split, groups=numbers, group_names=names)
