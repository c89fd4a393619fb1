"""Data sets of TensorFlow Datasets, which are prepared if they are missing."""

import hashlib
import importlib.util
import io
import logging
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.cache import recall, remember
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.storage import CACHE_VERSION, cache_directory
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.decoding import decode, read_header
from idsam.data.images.pictures import Pictures, common_shape

log = logging.getLogger(__name__)

_SHAPE_SAMPLE = 200
_CHILD = "idsam.data.readers.tfds_child"
_LOCAL_OPTION = "or give the path of a local .npz file or image folder as the source"


def read_tfds(name: str, options: ReadOptions) -> Dataset:
    tfds = _import_tfds(name)
    builder = _prepared_builder(tfds, name, options.data_dir)
    records_of = partial(builder.as_data_source, decoders={"image": tfds.decode.SkipDecoding()})
    features, splits = builder.info.features, builder.info.splits
    if "image" not in features or "train" not in splits:
        raise InputError(f"TFDS's {name} has no `image` feature or no `train` split.")
    held_out = (each for each in ("test", "validation") if each in splits)
    # ImageNet's `test` split has no labels.
    labelled = (each for each in held_out if records_of(each)[0].get("label", 0) >= 0)
    test, extra = next(labelled, None), options.extra_split
    if extra and extra not in (unused := splits.keys() - {"train", test}):
        raise InputError(
            f"data.extra_split is {extra!r}, but beside the splits that it trains and tests on, "
            f"{name} has {', '.join(sorted(unused)) or 'none'}. To train on `train` alone, give "
            "--config.data.extra_split=None."
        )
    train = records_of(f"train+{extra}" if extra else "train")

    def file_of(records: Any, row: int) -> tuple[io.BytesIO, str]:
        return io.BytesIO(records[row]["image"]), f"{name}[{row}]"

    sample = np.linspace(0, len(train) - 1, min(len(train), _SHAPE_SAMPLE), dtype=int).tolist()
    shapes, dtypes = zip(*(read_header(*file_of(train, row)) for row in sample), strict=True)
    shape = common_shape(shapes, options)
    has_labels = options.with_labels and "label" in features

    def split(records: Any) -> Split:
        pictures = Pictures(
            lambda row: decode(*file_of(records, row)), len(records), shape, dtype=dtypes[0]
        )
        return Split(pictures, _labels(builder, records) if has_labels else None)

    return Dataset(
        split(train),
        None if test is None else split(records_of(test)),
        label_names=tuple(features["label"].names) if has_labels else None,
        num_extra=splits[extra].num_examples if extra else 0,
    )


def _labels(builder: Any, records: Any) -> np.ndarray:
    """A split's labels. Finding them means reading every record, so they are cached."""
    stamp = (builder.data_path / "dataset_info.json").stat().mtime
    key = hashlib.sha256(f"{builder.data_dir} {stamp} {records.split}".encode()).hexdigest()
    file = cache_directory() / f"labels-v{CACHE_VERSION}" / f"{key}.npz"
    if stored := recall(file, "labels"):
        return stored[0]
    rows = progress(range(len(records)), "Reading labels", unit="row")
    labels = np.array([records[row]["label"] for row in rows], np.int64)
    remember(file, labels=labels)
    return labels


def _prepared_builder(tfds: Any, name: str, data_dir: str | None) -> Any:
    """The set as array_record: from `data_dir` or TFDS's usual folder, or else from idsam's own.

    Other projects expect TFRecords in the usual folder, so no set is ever prepared there.
    """
    usual = Path(tfds.core.constants.DATA_DIR).expanduser()
    given = Path(data_dir).expanduser() if data_dir else usual
    own = cache_directory() / "tfds"
    builder_in = partial(tfds.builder, name, file_format="array_record")
    free_folders, failure = [], None
    for folder in (given, own):
        try:
            builder = builder_in(data_dir=folder)
        except ValueError as error:  # The name is unknown, or the folder has it in another format.
            failure = error
            continue
        if builder.is_prepared():
            return builder
        if folder.resolve() != usual.resolve():
            free_folders.append(folder)
    if isinstance(failure, tfds.core.registered.DatasetNotFoundError):
        raise InputError(f"{name!r} is no file, folder or TFDS data set. Check the spelling.")
    if not free_folders:
        raise InputError(f"TFDS cannot open {name!r} ({failure}). Check the name, {_LOCAL_OPTION}.")
    target = free_folders[0]
    # Archives that were downloaded before, by TFDS or by hand, serve any format.
    downloads = given / "downloads" if (given / "downloads").is_dir() else target / "downloads"
    _prepare(name, target, downloads)
    return builder_in(data_dir=target)


def _import_tfds(name: str) -> Any:
    try:
        # TFDS's own import logs a failure and goes on. That of its core raises it.
        import tensorflow_datasets.core
    except Exception as error:  # A protobuf that is too old raises its own type.
        raise InputError(
            f"{name!r} is no file or folder, and TFDS does not load ({error}). TFDS names need the "
            "`tfds` extra, and a first download the `prepare` extra, which includes it: pip "
            f"install '.[prepare]' in idsam's folder, {_LOCAL_OPTION}."
        ) from error
    return tensorflow_datasets


def _has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None


def _prepare(name: str, data_dir: Path, downloads: Path) -> None:
    if not _has_tensorflow():
        raise InputError(
            f"{name} is not yet prepared in {data_dir}, and preparing it needs the `prepare` "
            f"extra: pip install '.[prepare]' in idsam's folder, {_LOCAL_OPTION}."
        )
    log.info("Downloading and preparing %s in %s; this happens once", name, data_dir)
    # In a process of its own, TensorFlow cannot claim the accelerator.
    command = [sys.executable, "-m", _CHILD, name, str(data_dir), str(downloads)]
    child = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if child.returncode:
        cause = child.stdout.strip() or f"exit status {child.returncode}"
        raise InputError(
            f"{name} could not be prepared in {data_dir} ({cause}). Try again, {_LOCAL_OPTION}."
        )
