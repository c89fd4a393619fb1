"""A folder of pictures: which subfolders are splits, which are classes, and which wrap them."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.picture_files import from_files
from idsam.data.readers.folder_tree import ROLES, SUFFIXES, TRAIN, UNLABELLED, Folder, spelling

log = logging.getLogger(__name__)

# Loose pictures beside subfolders are strays up to this number, or this share of the rest.
_FEW_STRAYS, _STRAY_SHARE = 3, 0.1
# Beside more plain folders than this, one with a split's word in its name is just a class.
_FEW_FOLDERS = 3


class Listing(NamedTuple):
    """The pictures of one split."""

    folder: Folder
    paths: list[Path]
    labels: list[str] | None = None


def read_pictures(paths: Sequence[Path], names: Sequence[str], options: ReadOptions) -> Dataset:
    [pictures] = from_files([paths], options)
    return Dataset(Split(pictures, names=tuple(map(spelling, names))))


def read_folder(path: Path, options: ReadOptions) -> Dataset:
    if options.layout not in (None, "classes"):
        log.warning("The layout %r is for arrays, and does nothing for a folder", options.layout)
    root = Folder(path)
    if not root.pictures:
        raise InputError(f"{path} holds no pictures. idsam reads: {' '.join(sorted(SUFFIXES))}.")
    listings = _find_splits(root, options)
    for folder, _, labels in listings:
        if options.with_labels and labels is None and folder.subfolders:
            loose = listed(file.name for file in folder.loose_pictures)
            message = "%s has no labels, since many pictures are in no class: %s"
            log.warning(message, folder.path, loose)
    if options.with_labels:  # A test folder without labels is of no use, so it is not even read.
        listings = listings[:1] + [test for test in listings[1:] if test.labels]
    _announce(root, listings)
    splits, every_split = [], from_files([listing.paths for listing in listings], options)
    for pictures, (_, paths, labels) in zip(every_split, listings, strict=True):
        names = tuple(spelling(file.relative_to(path)) for file in paths)
        splits.append(Split(pictures, None if labels is None else np.array(labels), names))
    return Dataset(splits[0], splits[1] if len(splits) > 1 else None)


def _announce(root: Folder, listings: list[Listing]) -> None:
    """Say which folder became what, and name whatever is left out."""
    for split, (folder, paths, labels) in zip(("training", "test"), listings, strict=False):
        if folder is not root:
            log.info("The %s split is %s: %d pictures", split, folder.path, len(paths))
        if labels and (empty := [c.path for c in folder.children if not c.pictures]):
            log.info("There are no pictures in %s", listed(empty))
        if labels and (merged := [c.name for c in folder.subfolders if len(c.subfolders) > 1]):
            log.info("The subfolders within each of these are no classes: %s", listed(merged))
    used = {path for listing in listings for path in listing.paths}
    files = [file for folder in root.walk() for file in folder.files if file not in used]
    if unused := Counter(file.parent for file in files if file.suffix.lower() in SUFFIXES):
        log.info("Left out: %s", listed(f"{n} of the pictures in {at}" for at, n in unused.items()))
    suffixes = Counter(file.suffix.lower() or "no suffix" for file in files)
    if others := [f"{each} ({n})" for each, n in sorted(suffixes.items()) if each not in SUFFIXES]:
        log.info("Ignoring other files in %s: %s", root.path, ", ".join(others))


def _find_splits(root: Folder, options: ReadOptions) -> list[Listing]:
    """The training split and any test split. Without labels, nothing is asked or skipped."""
    top = _unwrapped(root)
    names = {each.name for each in top.subfolders}
    if options.layout == "classes" or (names and names <= set(options.classes)):
        return [_known_classes(root, options.with_labels)]
    if train := _training_folder(top):
        return _splits(top, train, options.with_labels)
    if not options.with_labels:
        return [Listing(root, root.pictures)]
    if doubt := _doubt(top):
        raise InputError(
            f"It is unclear whether the folders in {top.path} ({listed(sorted(names))}) are "
            f"classes, since {doubt}. If they are, set --layout=classes (in a config: "
            "data.layout=classes). If not, give the folder that holds the training classes as the "
            "source, and any test folder as data.test_source."
        )
    return [_by_class(root)]


def _known_classes(root: Folder, with_labels: bool) -> Listing:
    """The subfolders are classes, whatever their names."""
    top = root
    while len(top.with_pictures) == 1 and top.with_pictures[0].with_pictures:
        [top] = top.with_pictures
    label_of = {path: each.name for each in top.with_pictures for path in each.pictures}
    if not with_labels or not label_of:
        return Listing(root, sorted({*root.pictures, *label_of}, key=spelling))
    paths = sorted(label_of, key=spelling)
    return Listing(top, paths, [label_of[path] for path in paths])


def _training_folder(top: Folder) -> Folder | None:
    """The training split, if the subfolders are splits. `train` beside `bus` is a class."""
    found = [each for each in top.subfolders if each.meaning.role == TRAIN]
    if len(found) > 1:
        found = [each for each in found if each.name.lower() in ("train", "training")]
    if len(found) != 1 or not _held_out(top):
        return None
    [train] = found
    are_named_alike = any(each.meaning.subject == train.meaning.subject for each in _held_out(top))
    num_plain = sum(each.meaning.role is None for each in top.subfolders)
    return train if are_named_alike or (_classes_in(train) and num_plain <= _FEW_FOLDERS) else None


def _splits(top: Folder, training: Folder, with_labels: bool) -> list[Listing]:
    def listing(folder: Folder, classes: Collection[str] = ()) -> Listing:
        return _by_class(folder, classes) if with_labels else Listing(folder, folder.pictures)

    train = listing(training)
    usable = (each for each in _held_out(top) if not with_labels or each.meaning.role != UNLABELLED)
    tests = {each: listing(each, set(train.labels or ())) for each in usable}

    def preference(folder: Folder) -> tuple[bool, bool, int]:
        # A competition's `test` folder has no labels, and its `val` folder has.
        has_other_subject = folder.meaning.subject != training.meaning.subject
        return tests[folder].labels is None, has_other_subject, ROLES.index(folder.meaning.role)

    return [train, tests[min(tests, key=preference)]] if tests else [train]


def _doubt(top: Folder) -> str | None:
    """Why the subfolders, which are no splits, may be no classes either."""
    folders = top.subfolders
    names = {each.name for each in folders}
    if len(folders) < 2 or not _loose_are_strays(top):
        return None
    counts = Counter(name for each in folders for name in _classes_in(each))
    shared = [name for name, count in counts.items() if count > max(1, len(folders) / 2)]
    if len(shared) > 1:
        return f"they hold subfolders of the same names ({listed(shared)})"

    def is_suspect(folder: Folder) -> bool:
        may_be_split = folder.meaning.role and len(folders) <= _FEW_FOLDERS + 1
        if (inner := _classes_in(folder)) and (may_be_split or names.issuperset(inner)):
            return True
        return folder.meaning.is_no_class or bool(_training_folder(_unwrapped(folder)))

    suspects = [each.name for each in folders if is_suspect(each)]
    return f"{listed(suspects)} may be no class" if suspects else None


def _by_class(folder: Folder, classes: Collection[str] = ()) -> Listing:
    """A split's pictures. `classes` are those of the training split."""
    top = _unwrapped(folder, classes)
    if not top.subfolders or not _loose_are_strays(top):
        return Listing(top, top.pictures)
    paths = [path for path in top.pictures if path.parent != top.path]
    depth, is_index = len(top.path.parts), all(map(_holds_words_of_its_letter, top.subfolders))
    class_parts = slice(depth + 1, -1) if is_index else slice(depth, depth + 1)
    return Listing(top, paths, [spelling(Path(*path.parts[class_parts])) for path in paths])


def _holds_words_of_its_letter(folder: Folder) -> bool:
    """As in `a/abbey`. `A/A_1` and `A/A_2` are rather two batches of the class A."""
    initials = {each.name[0] if each.name[1:2].isalpha() else "" for each in folder.subfolders}
    return folder.name.isalpha() and initials == {folder.name} and not folder.loose_pictures


def _unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """The folder below any that hold just one other. A lone class is no wrapper."""
    while len(folder.subfolders) == 1 and _loose_are_strays(folder):
        [inner] = folder.subfolders
        if inner.name in classes or not (inner.subfolders or inner.meaning.is_container):
            break
        folder = inner
    return folder


def _loose_are_strays(folder: Folder) -> bool:
    loose = len(folder.loose_pictures)
    below = len(folder.pictures) - loose
    return not loose or (loose < below and loose <= max(_FEW_STRAYS, _STRAY_SHARE * below))


def _classes_in(folder: Folder) -> list[str]:
    """The classes that a folder would hold if it were a split."""
    inner = _unwrapped(folder).subfolders
    return [each.name for each in inner] if len(inner) > 1 else []


def _held_out(top: Folder) -> list[Folder]:
    return [each for each in top.subfolders if each.meaning.role not in (None, TRAIN)]
