"""Data sets of TensorFlow Datasets."""

import hashlib
import io
import logging
from typing import Any

import numpy as np

from idsam.common.cache import recall, remember
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.storage import CACHE_VERSION, cache_directory
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images import decoding
from idsam.data.images.pictures import Pictures, common_shape
from idsam.data.readers.tfds_store import prepared_builder

log = logging.getLogger(__name__)

_SHAPE_SAMPLE = 200


def read_tfds(name: str, options: ReadOptions) -> Dataset:
    builder = prepared_builder(name, options.data_dir)
    features, splits = builder.info.features, builder.info.splits
    if "image" not in features or "train" not in splits:
        raise InputError(f"TFDS's {name} has no `image` feature or no `train` split.")
    held_out = (each for each in ("test", "validation") if each in splits)
    # ImageNet's `test` split has no labels.
    test = next(
        (each for each in held_out if _records(builder, each)[0].get("label", 0) >= 0), None
    )
    _check_extra_split(name, options.extra_split, unused=splits.keys() - {"train", test})
    extra = options.extra_split
    train = _records(builder, f"train+{extra}" if extra else "train")
    sample = np.linspace(0, len(train) - 1, min(len(train), _SHAPE_SAMPLE), dtype=int).tolist()
    headers = [
        decoding.read_header(io.BytesIO(train[row]["image"]), f"{name}[{row}]") for row in sample
    ]
    shape = common_shape([header.shape for header in headers], options)
    has_labels = options.with_labels and "label" in features

    def split(records: Any) -> Split:
        def picture(row: int) -> Any:
            return decoding.decode(io.BytesIO(records[row]["image"]), f"{name}[{row}]")

        labels = _labels(builder, records) if has_labels else None
        return Split(Pictures(picture, len(records), shape, dtype=headers[0].dtype), labels)

    return Dataset(
        split(train),
        None if test is None else split(_records(builder, test)),
        label_names=tuple(features["label"].names) if has_labels else None,
        num_extra=splits[extra].num_examples if extra else 0,
    )


def _check_extra_split(name: str, extra: str | None, unused: set[str]) -> None:
    if extra and extra not in unused:
        raise InputError(
            f"data.extra_split is {extra!r}, but beside the splits that it trains and tests on, "
            f"{name} has {', '.join(sorted(unused)) or 'none'}. To train on `train` alone, give "
            "--config.data.extra_split=None."
        )


def _records(builder: Any, split: str) -> Any:
    import tensorflow_datasets as tfds

    return builder.as_data_source(split, decoders={"image": tfds.decode.SkipDecoding()})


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
