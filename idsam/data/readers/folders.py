"""A data set from a folder of pictures, or from a list of picture files."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.picture_files import from_files
from idsam.data.readers.folder_layout import (
    Listing,
    find_splits,
)
from idsam.data.readers.folder_tree import PICTURE_SUFFIXES, Folder, spelling

log = logging.getLogger(__name__)


def read_pictures(paths: Sequence[Path], names: Sequence[str], options: ReadOptions) -> Dataset:
    [pictures] = from_files([paths], options)
    return Dataset(Split(pictures, names=tuple(map(spelling, names))))


def read_folder(root: Folder, options: ReadOptions) -> Dataset:
    if options.layout not in (None, "classes"):
        log.warning("The layout %r is for arrays, and does nothing for a folder", options.layout)
    path = root.path
    if not root.pictures:
        suffixes = " ".join(sorted(PICTURE_SUFFIXES))
        raise InputError(f"{path} holds no pictures and no Parquet files. idsam reads: {suffixes}.")
    listings = find_splits(root, options)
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
    if unused := Counter(file.parent for file in files if file.suffix.lower() in PICTURE_SUFFIXES):
        log.info("Left out: %s", listed(f"{n} of the pictures in {at}" for at, n in unused.items()))
    suffixes = Counter(file.suffix.lower() or "no suffix" for file in files)
    if others := [
        f"{each} ({n})" for each, n in sorted(suffixes.items()) if each not in PICTURE_SUFFIXES
    ]:
        log.info("Ignoring other files in %s: %s", root.path, ", ".join(others))
