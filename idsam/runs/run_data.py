"""The training, validation and test examples that a config asks for."""

import dataclasses
import logging
from dataclasses import dataclass

import numpy as np
from ml_collections import ConfigDict

from idsam.common.arrays import materialise
from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.data.batches import Examples
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.identity import fingerprint
from idsam.data.images import pictures
from idsam.data.labels import number_classes
from idsam.data.readers import sources
from idsam.data.splits import stratified_split

log = logging.getLogger(__name__)

# ImageNet's evaluation crop: the central 224 of a short side scaled to 256.
EVALUATION_CROP = 224 / 256


@dataclass(frozen=True)
class RunData:
    train: Examples
    validation: Examples | None
    test: Examples
    id_rows: np.ndarray  # The rows of `train.source` that give the intrinsic dimension.
    class_names: tuple[str, ...]
    fingerprint: str

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.train.source.shape[1:]


def read_options(config: ConfigDict) -> ReadOptions:
    data = config.data
    return ReadOptions(
        key=data.key,
        labels=data.labels,
        layout=data.layout,
        image_size=data.image_size,
        max_image_size=data.max_image_size,
        data_dir=data.dir,
        extra_split=data.extra_split,
    )


def load_run_data(config: ConfigDict) -> RunData:
    dataset = sources.read(config.data.source, read_options(config))
    splits = _labelled_splits(dataset, config.data.source)
    class_names, labels = number_classes([labels for _, labels in splits], dataset.label_names)
    if len(class_names) < 2:
        raise InputError(f"Every label is {class_names[0]!r}; training needs at least two classes.")
    parts = [
        _examples(split, each, config) for (split, _), each in zip(splits, labels, strict=True)
    ]
    is_decoded = isinstance(dataset.train.examples, pictures.Pictures)
    from_pictures = is_decoded or config.augment.random_resized_crop
    digests = (fingerprint(p.source, p.labels, from_pictures=from_pictures) for p in parts)
    identity = "".join(digest[:32] for digest in digests)

    if len(parts) == 2:
        train, test = parts
    else:
        test, train = _hold_out(parts[0], config.data.test_fraction, [config.data.split_seed, 0])
        log.info("The data has no labelled test split, so %d examples are held out", len(test))
    id_rows, validation = train.rows, None
    if share := config.data.validation_fraction:
        validation, train = _hold_out(train, share, [config.data.split_seed, 1])

    fraction = config.data.fraction * (0.1 if config.scenario == "tenth" else 1)
    train = _subset(train, fraction, config.data.train_size, [config.seed, 2])
    test = _subset(test, fraction, config.eval.max_examples, [config.seed, 3])
    if validation:
        validation = _subset(validation, fraction, config.eval.max_examples, [config.seed, 4])
    if len(train) < config.batch_size:
        raise InputError(
            f"There are {len(train)} training examples, fewer than batch_size={config.batch_size}. "
            f"Set --config.batch_size={min(len(train), config.sam.m)} or less."
        )
    id_rows = train.rows if config.id.scope == "subset" else id_rows
    id_rows = id_rows[id_rows < len(dataset.train) - dataset.num_extra]
    return RunData(train, validation, test, id_rows, class_names, identity)


def _labelled_splits(dataset: Dataset, source: str) -> list[tuple[Split, np.ndarray]]:
    shape = dataset.train.examples.shape[1:]
    if dataset.train.labels is None:
        raise InputError(
            f"{source} has no labels. Put every picture in a subfolder named after its class, or "
            "name the labels' array or file with --config.data.labels."
        )
    if len(shape) != 3:
        raise InputError(
            f"{source} holds examples of shape {shape}, and training needs images. Save them as "
            "(n, height, width) or (n, height, width, channels)."
        )
    if dataset.test is None or dataset.test.labels is None:
        return [(dataset.train, dataset.train.labels)]
    train, test = dataset.train.examples, dataset.test.examples
    if test.shape[1:] != shape or (train.dtype.kind == "f") != (test.dtype.kind == "f"):
        raise InputError(
            f"{source} has {train.dtype} training images of shape {shape} but {test.dtype} test "
            f"images of shape {test.shape[1:]}. Save both in the same way."
        )
    return [(dataset.train, dataset.train.labels), (dataset.test, dataset.test.labels)]


def _examples(split: Split, labels: np.ndarray, config: ConfigDict) -> Examples:
    """A whole split. Pictures that fit on the device are decoded once, here."""
    examples = Examples(split.examples, np.arange(len(split)), labels)
    source, limit = split.examples, memory_budget_bytes(config.data.device_memory)
    if config.augment.random_resized_crop:
        if not isinstance(source, pictures.Pictures):
            height, width, channels = source.shape[1:]
            source = pictures.from_array(source, (height, width, channels))
        source = dataclasses.replace(source, crop_share=EVALUATION_CROP)
    elif isinstance(source, pictures.Pictures) and examples.num_bytes <= limit:
        source = materialise(source, examples.rows, limit)
    return dataclasses.replace(examples, source=source)


def _hold_out(examples: Examples, share: float, seed: list[int]) -> tuple[Examples, Examples]:
    held, rest = stratified_split(examples.labels, max(1, round(share * len(examples))), seed)
    return examples.subset(held), examples.subset(rest)


def _subset(examples: Examples, fraction: float, limit: int | None, seed: list[int]) -> Examples:
    count = min(max(1, round(fraction * len(examples))), limit or len(examples), len(examples))
    return examples.subset(stratified_split(examples.labels, count, seed)[0])
