"""The one reader: a name or a path in, a data set out."""

import dataclasses
import os
import re
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError
from idsam.data.dataset import Dataset, Modality, ReadOptions, Split
from idsam.data.images import pictures
from idsam.data.readers import array_files, binary, folders, tfds
from idsam.data.readers.memory import from_memory
from idsam.data.readers.mnist5k import read_mnist5k
from idsam.data.tables import limits

_TFDS_NAME = re.compile(r"[a-z]\w*(/[\w-]+)?(:[\d.*]+)?", re.ASCII)


def read(source: Any, options: ReadOptions) -> Dataset:
    """Open a path, a name, data in memory or a `Dataset`. Large files stay on disk until needed."""
    for name in ("image_size", "max_image_size"):
        if (side := getattr(options, name)) is not None and side < 1:
            raise InputError(f"{name} is {side}; it must be at least 1.")
    if isinstance(source, str | os.PathLike):
        return _resized(_read_named(os.fspath(source), options), options)
    dataset = source if isinstance(source, Dataset) else from_memory(source, None, options)
    return _resized(dataset, options)


def _read_named(name: str, options: ReadOptions) -> Dataset:
    path = Path(name).expanduser()
    if name and path.exists():
        return _read_path(path, options)
    if name == "mnist5k":
        return read_mnist5k()
    if _TFDS_NAME.fullmatch(name) and not ("/" in name and path.parent.exists()):
        return tfds.read_tfds(name, options)
    raise InputError(
        f"{name!r} does not exist. Give the path of a file or folder, a TFDS name, or mnist5k."
    )


def _read_path(path: Path, options: ReadOptions) -> Dataset:
    suffix = path.suffix.lower()
    if path.is_dir():
        idx_files = [file for file in sorted(path.glob("[!.]*images*")) if binary.is_idx(file)]
        if train_files := [file for file in idx_files if "train" in file.name]:
            return array_files.read_arrays(train_files[0], options)
        return folders.read_folder(path, options)
    if suffix in folders.SUFFIXES:
        return folders.read_pictures([path], [path.name], options)
    if suffix in (".npy", ".npz", ".safetensors") or binary.is_idx(path):
        return array_files.read_arrays(path, options)
    if path.name.lower().endswith(limits.SUFFIXES):
        from idsam.data.tables.reading import read_table  # pyarrow is slow to import.

        return Dataset(read_table(path, options))
    raise InputError(
        f"{path} is of an unknown type. idsam reads .csv, .tsv, .txt, .parquet, .xlsx, .npz, .npy, "
        ".safetensors and IDX files, and folders of pictures; unpack an archive first."
    )


def _resized(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Arrays keep their shape unless `image_size` asks for another."""
    shape = dataset.train.examples.shape[1:]
    is_decoded = isinstance(dataset.train.examples, pictures.Pictures)
    if is_decoded or options.image_size is None or shape[:2] == (options.image_size,) * 2:
        return dataset
    if dataset.modality is not Modality.PICTURES:
        raise InputError(f"Examples of shape {shape} are no images, so leave image_size unset.")
    target = pictures.common_shape([(shape[0], shape[1], shape[2])], options)

    def resize(split: Split) -> Split:
        return dataclasses.replace(split, examples=pictures.from_array(split.examples, target))

    return Dataset(resize(dataset.train), resize(dataset.test) if dataset.test else None)
