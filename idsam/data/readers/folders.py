"""Folders of pictures: loose, one subfolder per class, or `train` and `test` folders of those."""

import logging
import os
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.pictures import Pictures, Shape, common_shape, decode, stored_shape

log = logging.getLogger(__name__)

SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"}
    | {".webp"}
)
_TRAIN_NAMES = ("train", "training")
_TEST_NAMES = ("test", "testing", "val", "valid", "validation")


def read_folder(root: Path, options: ReadOptions) -> Dataset:
    children = {child.name.lower(): child for child in root.iterdir() if child.is_dir()}
    train_root = next((children[name] for name in _TRAIN_NAMES if name in children), None)
    held_out = [children[name] for name in _TEST_NAMES if name in children]
    # Beside other subfolders and no held-out one, "train" is a class, like "bus".
    others = [name for name in children if _is_visible(name) and name not in _TRAIN_NAMES]
    if train_root is None or (others and not held_out):
        train_root, held_out = root, []
    train = _picture_files(train_root)
    if not train:
        raise InputError(
            f"{train_root} holds no pictures. idsam reads: {' '.join(sorted(SUFFIXES))}."
        )
    shape = common_shape(_shapes(train_root, train), options)
    tests = [_split(folder, _picture_files(folder), shape, root) for folder in held_out]
    # A competition's `test` folder has no labels, and its `val` folder has.
    tests.sort(key=lambda split: options.with_labels and split.labels is None)
    return Dataset(_split(train_root, train, shape, root), next(filter(len, tests), None))


def read_picture(path: Path, options: ReadOptions) -> Dataset:
    files = [Path(path.name)]
    shape = common_shape(_shapes(path.parent, files), options)
    return Dataset(_split(path.parent, files, shape, path.parent))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _text(path: Path | str) -> str:
    """One spelling for a name, whichever way a file system stores its accents."""
    return unicodedata.normalize("NFC", Path(path).as_posix())


def _picture_files(root: Path) -> list[Path]:
    """Paths relative to `root`, in an order that is the same on every machine."""
    pictures, ignored = [], Counter[str]()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = filter(_is_visible, subfolders)
        for file in (Path(folder, name) for name in filter(_is_visible, names)):
            if file.suffix.lower() in SUFFIXES:
                pictures.append(file.relative_to(root))
            else:
                ignored[file.suffix.lower() or "no suffix"] += 1
    if ignored:
        kinds = ", ".join(f"{suffix} ({count})" for suffix, count in sorted(ignored.items()))
        log.info("Ignoring other files in %s: %s", root, kinds)
    return sorted(pictures, key=_text)


def _shapes(root: Path, files: list[Path]) -> list[Shape]:
    paths = progress([root / file for file in files], "Listing pictures", unit="file")
    return [stored_shape(path, str(path)) for path in paths]


def _split(folder: Path, files: list[Path], shape: Shape, root: Path) -> Split:
    paths = [folder / file for file in files]
    pictures = Pictures(
        lambda row: decode(paths[row], str(paths[row])), len(paths), shape, paths=paths
    )
    is_labelled = all(len(file.parts) > 1 for file in files)
    labels = np.array([_text(file.parts[0]) for file in files]) if is_labelled else None
    return Split(pictures, labels, tuple(_text(path.relative_to(root)) for path in paths))
