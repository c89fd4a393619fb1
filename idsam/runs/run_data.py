"""The training, validation and test examples that the settings ask for."""

import dataclasses
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from idsam.common.arrays import materialise
from idsam.common.columnar import is_columnar
from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.config.settings import DataSettings, Settings
from idsam.data.batches import Examples
from idsam.data.classes import log_counts
from idsam.data.dataset import ReadOptions
from idsam.data.images import pictures
from idsam.data.images.framing import Framing
from idsam.data.labelled import read_labelled
from idsam.data.preprocessing.protocol import Preprocessor
from idsam.data.splits import stratified_split
from idsam.models.protocol import Model
from idsam.runs.assembly import choose_model
from idsam.runs.fingerprints import Fingerprints, take_fingerprints, undecoded_fingerprints
from idsam.workdir.records import Resolved

log = logging.getLogger(__name__)

# ImageNet's evaluation crop: the central 224 of a short side scaled to 256.
EVALUATION_CROP = 224 / 256


@dataclass(frozen=True)
class RunData:
    train: Examples
    validation: Examples | None
    test: Examples | None
    id_rows: np.ndarray  # The rows of `train.source` that give the intrinsic dimension.
    class_names: tuple[str, ...]
    fingerprints: Fingerprints
    model: Model  # What the examples are read for.

    @property
    def example_shape(self) -> tuple[int, ...]:
        return self.train.source.shape[1:]

    @property
    def is_tabular(self) -> bool:
        return len(self.example_shape) == 1

    @property
    def splits(self) -> dict[str, Examples]:
        splits = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: split for name, split in splits.items() if split}

    def fit(self, scale: str | None) -> Preprocessor:
        return self.model.fit_preprocessor(self.train.source, self.train.rows, scale)

    def prepared(self, preprocessor: Preprocessor) -> "RunData":
        """The same splits, in the form that the ID and the model take."""
        training_source = preprocessor.prepare(self.train.source, "the training data")

        def prepare(split: Examples) -> Examples:
            if split.source is self.train.source:
                return dataclasses.replace(split, source=training_source)
            source = preprocessor.prepare(split.source, "the test data")
            return dataclasses.replace(split, source=source)

        splits: dict[str, Any] = {name: prepare(split) for name, split in self.splits.items()}
        return dataclasses.replace(self, **splits)

    def as_features(self, frozen_part: Preprocessor) -> "RunData":
        """The same splits, as the table that a model's frozen layers make of them."""

        def extract(split: Examples) -> Examples:
            assert isinstance(split.source, pictures.Pictures)
            features = frozen_part.prepare(split.source.subset(split.rows), "the data")
            return Examples(features, np.arange(len(split)), split.labels)

        splits: dict[str, Any] = {name: extract(split) for name, split in self.splits.items()}
        return dataclasses.replace(self, **splits)


def read_options(data: DataSettings) -> ReadOptions:
    shared = {field.name for field in dataclasses.fields(ReadOptions)} & vars(data).keys()
    options = {name: getattr(data, name) for name in shared}
    return ReadOptions(**options, data_dir=data.dir)


def load_run_data(
    settings: Settings,
    in_memory: Any = None,
    stored: Resolved | None = None,
    classes: Sequence[str] = (),
) -> RunData:
    """The splits as they are read, from `in_memory` or else from `data.source`.

    `stored` is what a run that has begun found in its data. `classes` are a stored model's, where
    the data is to be read for that model.
    """
    data, model = settings.data, choose_model(settings, stored.pretrained if stored else None)
    options = dataclasses.replace(read_options(data), classes=tuple(classes))
    if framing := model.framing:
        options = dataclasses.replace(options, image_size=None, picture_shape=framing.shape)
    source = data.source if in_memory is None else in_memory
    labelled = read_labelled(source, options, data.test_source, data.unlabelled)
    if framing:
        whole = [_framed(split, framing) for split in labelled.splits]
        fingerprints = undecoded_fingerprints(labelled.splits)
    else:
        whole = [_ready_to_read(split, settings) for split in labelled.splits]
        fingerprints = take_fingerprints(labelled.splits, whole)

    train, test = whole if len(whole) == 2 else (whole[0], None)
    if test is None and data.test_fraction:
        test, train = hold_out(train, data.test_fraction, [data.split_seed, 0])
        log.info("The data has no labelled test split, so %d examples are held out", len(test))
    id_rows, validation = train.rows, None
    if data.validation_fraction:
        validation, train = hold_out(train, data.validation_fraction, [data.split_seed, 1])

    fraction = data.fraction * (0.1 if settings.scenario == "tenth" else 1)
    train = _subset(train, fraction, data.train_size, [settings.seed, 2])
    if test:
        test = _subset(test, fraction, settings.eval.max_examples, [settings.seed, 3])
    if validation:
        validation = _subset(validation, fraction, settings.eval.max_examples, [settings.seed, 4])
    id_rows = train.rows if settings.id.scope == "subset" else id_rows
    id_rows = id_rows[id_rows < len(train.source) - labelled.num_extra]
    run_data = RunData(train, validation, test, id_rows, labelled.class_names, fingerprints, model)
    log_counts(labelled.class_names, {name: s.labels for name, s in run_data.splits.items()})
    return run_data


def hold_out(examples: Examples, share: float, seed: int | list[int]) -> tuple[Examples, Examples]:
    held, rest = stratified_split(examples.labels, max(1, round(share * len(examples))), seed)
    if not len(rest):
        raise InputError(
            f"Holding out {share:.0%} of {len(examples)} examples leaves none to train on. Lower "
            "data.test_fraction or data.validation_fraction."
        )
    return examples.subset(held), examples.subset(rest)


def _framed(examples: Examples, framing: Framing) -> Examples:
    return dataclasses.replace(examples, source=pictures.framed(examples.source, framing))


def _ready_to_read(examples: Examples, settings: Settings) -> Examples:
    """A whole split. Pictures that fit on the device are decoded once, here, and columns turned."""
    source, limit = examples.source, memory_budget_bytes(settings.data.device_memory)
    if is_columnar(source):
        source = materialise(source, np.arange(len(source)), limit)
    if settings.augment.random_resized_crop and len(source.shape) == 4:
        if not isinstance(source, pictures.Pictures):
            height, width, channels = source.shape[1:]
            source = pictures.from_array(source, (height, width, channels))
        source = dataclasses.replace(source, crop_share=EVALUATION_CROP)
    elif isinstance(source, pictures.Pictures) and examples.num_bytes <= limit:
        source = materialise(source, np.arange(len(source)), limit)
    return dataclasses.replace(examples, source=source)


def _subset(examples: Examples, fraction: float, limit: int | None, seed: list[int]) -> Examples:
    count = min(max(1, round(fraction * len(examples))), limit or len(examples), len(examples))
    return examples.subset(stratified_split(examples.labels, count, seed)[0])
