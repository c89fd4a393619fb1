"""Folders of pictures: loose, one subfolder per class, or splits of those."""

import logging
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.decoding import Header, Shape
from idsam.data.images.picture_files import from_files, read_headers
from idsam.data.images.pictures import common_shape
from idsam.data.readers.folder_layout import Layout, Listing, find_layout
from idsam.data.readers.folder_tree import SUFFIXES, Folder, spelling

__all__ = ["SUFFIXES", "read_folder", "read_picture"]

log = logging.getLogger(__name__)


def read_folder(root: Path, options: ReadOptions) -> Dataset:
    if options.layout not in (None, "classes"):
        log.warning("The layout %r is for arrays, and does nothing for a folder", options.layout)
    tree = Folder(root)
    layout = find_layout(tree, options)
    _announce(tree, layout, options)
    headers = read_headers(layout.train.paths)
    shape = common_shape([header.shape for header in headers], options)
    train = _split(layout.train, headers, shape, root)
    if layout.test is None:
        return Dataset(train)
    try:
        return Dataset(train, _split(layout.test, read_headers(layout.test.paths), shape, root))
    except InputError as error:
        if options.with_labels and layout.test.labels is None:  # Nothing would have read it.
            log.warning("%s", error)
            return Dataset(train)
        raise


def read_picture(path: Path, options: ReadOptions) -> Dataset:
    headers = read_headers([path])
    pictures = from_files([path], headers, common_shape([headers[0].shape], options))
    return Dataset(Split(pictures, names=(spelling(path.name),)))


def _split(listing: Listing, headers: list[Header], shape: Shape, root: Path) -> Split:
    labels = None if listing.labels is None else np.array(listing.labels)
    names = tuple(spelling(path.relative_to(root)) for path in listing.paths)
    return Split(from_files(listing.paths, headers, shape), labels, names)


def _announce(root: Folder, layout: Layout, options: ReadOptions) -> None:
    """Say which folder became what, and name whatever is left out."""
    for split, listing in (("training", layout.train), ("test", layout.test)):
        if listing is None:
            continue
        folder = listing.folder
        if layout.is_split:
            log.info("The %s split is %s: %d pictures", split, folder.path, len(listing.paths))
        elif folder is not root:
            log.info("The pictures are in %s", folder.path)
        if options.with_labels and listing.labels is None and folder.subfolders:
            loose = listed(path.name for path in folder.loose_pictures)
            log.warning(
                "%s has no labels, since many pictures are in no class: %s", folder.path, loose
            )
        elif options.with_labels and listing.labels is None and layout.is_split:
            log.warning("%s has no labels, since it has no subfolder per class", folder.path)
    if options.with_labels and layout.train.labels:
        _announce_classes(layout.train.folder, set(layout.train.labels))
    if layout.unused:
        log.info("Not using the folders %s", listed(each.path for each in layout.unused))
    if layout.strays:
        log.warning("Skipping pictures that are in no class folder: %s", listed(layout.strays))
    walked = root.walk(skip_annotations=True)
    annotations = [each.path for folder in walked for each in folder.annotations]
    if annotations and options.layout != "classes":
        log.info("Skipping %s as annotations", listed(annotations))
    if ignored := root.other_files():
        kinds = ", ".join(f"{suffix} ({count})" for suffix, count in sorted(ignored.items()))
        log.info("Ignoring other files in %s: %s", root.path, kinds)


def _announce_classes(top: Folder, classes: set[str]) -> None:
    nested = [each for each in top.subfolders if each.name in classes and len(each.subfolders) > 1]
    if nested:
        parents = (
            f"{each.name} ({listed((s.name for s in each.subfolders), 3)})" for each in nested
        )
        log.warning("All subfolders of a class folder count as one class: %s", listed(parents, 3))
    with_pictures = set(top.with_pictures)
    if empty := [each.path for each in top.children if each not in with_pictures]:
        log.info("There are no pictures in %s", listed(empty))
