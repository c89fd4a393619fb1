"""Classifying new examples with a trained run."""

import dataclasses
import logging
import os
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from scipy.special import entr

from idsam.common.arrays import Rows
from idsam.common.errors import InputError, check_choice
from idsam.data.dataset import ReadOptions, Split
from idsam.data.images import pictures
from idsam.data.preprocessing.columns import Columns
from idsam.data.readers import sources
from idsam.data.tables.names import match
from idsam.data.tables.table import is_table
from idsam.runs.run_data import EVALUATION_CROP, read_options
from idsam.runs.trained import TrainedRun, load_trained
from idsam.runs.validation import check_seed
from idsam.training.evaluation import Classifier

log = logging.getLogger(__name__)

_MAX_MASKS = 10_000


@dataclass(frozen=True)
class Predictions:
    names: tuple[str, ...]  # File names, a table's identifiers, or row numbers.
    class_names: tuple[str, ...]
    classes: np.ndarray  # Positions in `class_names`.
    probabilities: np.ndarray  # (examples, classes); with samples, their mean.
    entropy: np.ndarray | None = None  # Of the mean probabilities, in nats.
    mutual_information: np.ndarray | None = None  # The part of it that is due to the masks.
    identifier: str | None = None  # The column that `names` come from.


def predict(
    workdir: str | os.PathLike[str],
    source: Any,
    *,
    samples: int = 0,
    seed: int = 0,
    split: str | None = None,
    key: str | None = None,
    layout: str | None = None,
    data_dir: str | None = None,
    identifier: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Predictions:
    """Classify pictures, or the rows of a table, with a trained model.

    Args:
        workdir: A run's work directory.
        source: A path, a TFDS name, an array, a sparse matrix or a data frame.
        samples: With 2 or more, average over this many dropout masks (Monte Carlo dropout).
        seed: Picks those masks.
        split: "train" or "test"; by default the test split, if the source has one.
        key, layout, data_dir, identifier, encoding, decimal: As in a config's `data`.
    """
    if samples == 1 or not 0 <= samples <= _MAX_MASKS:
        raise InputError(
            f"samples is {samples}; it must be at least 2 and at most {_MAX_MASKS:,}, or 0 for no "
            "sampling."
        )
    check_seed(seed)
    run = load_trained(workdir)
    if samples and run.keep_prob == 1:
        log.warning("The run has keep probability 1, so expect no spread between masks")
    given = ReadOptions(
        key=key,
        layout=layout,
        data_dir=data_dir,
        identifier=identifier,
        encoding=encoding,
        decimal=decimal,
    )
    chosen = _read_split(source, split, _as_in_training(given, run))
    if identifier is None and isinstance(run.preprocessor, Columns):
        chosen = _with_identifier(chosen, run.preprocessor.identifier)
    examples = _in_model_shape(chosen.examples, run)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The data"
    columns = _classified(run, run.preprocessor.prepare(examples, name), samples, seed)
    names = chosen.names or tuple(map(str, range(len(examples))))
    found = Predictions(names, tuple(run.resolved.class_names), *columns)
    return dataclasses.replace(found, identifier=chosen.names_header)


def _as_in_training(given: ReadOptions, run: TrainedRun) -> ReadOptions:
    """What the run knows of its data's form, added to what the caller says of this source."""
    trained, shape = read_options(run.settings.data), run.resolved.example_shape
    options = dataclasses.replace(given, with_labels=False, reading=trained.reading)
    if len(shape) == 3:
        height, width, channels = shape
        return dataclasses.replace(options, picture_shape=(height, width, channels))
    if isinstance(columns := run.preprocessor, Columns):  # A few rows tell less than the run knows.
        categories = tuple(name for name, *_ in columns.categories)
        numbers = tuple(columns.numbers or ())
        options = dataclasses.replace(options, numbers=numbers, categories=categories)
    return dataclasses.replace(
        options,
        layout=given.layout or trained.layout,
        labels=trained.labels,
        ignore=trained.ignore,
    )


def _read_split(source: Any, split: str | None, options: ReadOptions) -> Split:
    dataset = sources.read(source, options)
    splits = {"train": dataset.train} | ({"test": dataset.test} if dataset.test else {})
    if split is None and dataset.test:
        log.info("Classifying the test split; --split=train gives the other")
        return dataset.test
    if isinstance(source, str | os.PathLike):
        check_choice("The split", split or "train", splits)
    return dataset.test if split == "test" and dataset.test else dataset.train


def _with_identifier(split: Split, column: str | None) -> Split:
    """The column that named the training rows names these too, if they have it."""
    table = split.examples
    if not is_table(table) or column is None:
        return split
    [position] = match([column], table.names)
    if position is None:
        return split
    names = table.cells(position).as_written()
    return dataclasses.replace(split, names=tuple(names), names_header=column)


def _in_model_shape(examples: Rows, run: TrainedRun) -> Rows:
    """Pictures are resized and cropped as the run's test pictures were."""
    if len(run.resolved.example_shape) != 3:
        return examples
    height, width, channels = run.resolved.example_shape
    is_cropped = run.settings.augment.random_resized_crop
    if not isinstance(examples, pictures.Pictures):
        if examples.shape[1:] == (height, width, channels) and not is_cropped:
            return examples
        examples = pictures.from_array(examples, (height, width, channels))
        log.info("The images are brought to the model's shape, %s", examples.image_shape)
    return dataclasses.replace(examples, crop_share=EVALUATION_CROP if is_cropped else 1)


def _classified(run: TrainedRun, examples: Rows, num_masks: int, seed: int) -> list[Any]:
    """The arrays of `Predictions`, in its order."""
    batch_size = min(run.classifier.batch_size, len(examples))
    classifier = dataclasses.replace(run.classifier, batch_size=batch_size)
    parts = []
    for number, (batch, count) in enumerate(classifier.batches(examples, np.arange(len(examples)))):
        if num_masks:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), num_masks)
            columns = _over_masks(classifier, batch, run.keep_prob, keys)
        else:
            classes, log_probs = classifier.classify(batch)
            columns = (classes, np.exp(log_probs))
        parts.append([column[:count] for column in columns])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _over_masks(
    classifier: Classifier, batch: jax.Array, keep_prob: float, keys: jax.Array
) -> tuple[np.ndarray, ...]:
    total, total_entropy = np.zeros(()), np.zeros(())
    for key in keys:
        probabilities = np.exp(classifier.classify(batch, keep_prob, key)[1])
        total = total + probabilities
        total_entropy = total_entropy + entr(probabilities).sum(axis=-1)
    mean = total / len(keys)
    entropy = entr(mean).sum(axis=-1)
    information = np.maximum(entropy - total_entropy / len(keys), 0)
    return mean.argmax(axis=-1), mean, entropy, information
