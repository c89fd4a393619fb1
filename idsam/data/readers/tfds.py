"""Data sets of TensorFlow Datasets, which are prepared if they are missing."""

import hashlib
import io
from functools import partial
from typing import Any

import numpy as np

from idsam.common.cache import recall, remember
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.storage import CACHE_VERSION, cache_directory
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.decoding import decode, read_header
from idsam.data.images.pictures import Pictures, common_shape
from idsam.data.readers.tfds_store import (
    import_tfds,
    prepared_builder,
)

_SHAPE_SAMPLE = 200


def read_tfds(name: str, options: ReadOptions) -> Dataset:
    tfds = import_tfds(name)
    builder = prepared_builder(tfds, name, options.data_dir)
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
