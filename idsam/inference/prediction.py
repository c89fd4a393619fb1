"""Classifying new examples with a trained run."""

import dataclasses
import logging
import math
import os
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from scipy.special import entr

from idsam.common.arrays import Rows
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.config.validation import check_seed
from idsam.data.dataset import ReadOptions
from idsam.data.preprocessing.protocol import Scaling
from idsam.inference.exported import load_model
from idsam.inference.intake import Intake
from idsam.inference.trained import TrainedModel, classifier_of, intake_of
from idsam.models.pretrained.transfer import trunk_of
from idsam.runs.feature_cache import Extractor
from idsam.training.evaluation import Classifier

log = logging.getLogger(__name__)

_MAX_MASKS = 10_000


@dataclass(frozen=True)
class Predictions:
    """What `predict` gives. Each array has one row for each example."""

    names: tuple[str, ...]  # File names, a table's identifiers, or row numbers.
    class_names: tuple[str, ...]
    classes: np.ndarray  # Positions in `class_names`.
    probabilities: np.ndarray  # (examples, classes); with samples, their mean.
    entropy: np.ndarray | None = None  # Of the mean probabilities, in nats.
    mutual_information: np.ndarray | None = None  # The part of it that is due to the masks.
    identifier: str | None = None  # The column that `names` come from.


def predict(
    workdir: str | os.PathLike[str] | TrainedModel,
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
        workdir: A run's work directory, an exported file, or what `load_model` gave.
        source: A path, a TFDS name, an array, a sparse matrix or a data frame.
        samples: With 2 or more, average over this many dropout masks (Monte Carlo dropout).
        seed: Picks those masks.
        split: "train" or "test"; by default the test split, if the source has one.
        key, layout, identifier, encoding, decimal: As in a config's `data`.
        data_dir: Where TFDS sets lie, as `data.dir`.
    """
    if samples == 1 or not 0 <= samples <= _MAX_MASKS:
        raise InputError(
            f"samples is {samples}; it must be at least 2 and at most {_MAX_MASKS:,}, or 0 for no "
            "sampling."
        )
    check_seed(seed)
    model = workdir if isinstance(workdir, TrainedModel) else load_model(workdir)
    if samples and model.keep_prob == 1:
        log.warning("The run has keep probability 1, so expect no spread between masks")
    given = ReadOptions(
        with_labels=False,
        key=key,
        layout=layout,
        data_dir=data_dir,
        identifier=identifier,
        encoding=encoding,
        decimal=decimal,
    )
    chosen = intake_of(model).read(source, given, split)
    names = chosen.names or tuple(map(str, range(len(chosen))))
    found = Predictions(
        names, model.class_names, *_classified(model, chosen.examples, samples, seed)
    )
    return dataclasses.replace(found, identifier=chosen.names_header)


def _classified(model: TrainedModel, examples: Rows, num_masks: int, seed: int) -> list[Any]:
    """The arrays of `Predictions`, in its order."""
    classifier = classifier_of(model)
    batch_size = min(classifier.batch_size, len(examples))
    classifier = dataclasses.replace(classifier, batch_size=batch_size)
    if num_masks and intake_of(model).settings.is_frozen:
        classifier, examples = _head_alone(classifier, intake_of(model), examples)
    parts = []
    for number, (batch, count) in enumerate(classifier.batches(examples, np.arange(len(examples)))):
        if num_masks:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), num_masks)
            columns = _over_masks(classifier, batch, model.keep_prob, keys)
        else:
            classes, log_probs = classifier.classify(batch)
            columns = (classes, np.exp(log_probs))
        parts.append([column[:count] for column in columns])
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def _head_alone(classifier: Classifier, intake: Intake, pictures: Rows) -> tuple[Classifier, Rows]:
    """A frozen trunk has no dropout, so one pass through it serves all the masks."""
    assert intake.backbone
    extract = Extractor(intake.backbone.trunk(), trunk_of(classifier.variables), classifier.scaling)
    batches = extract.batches(pictures, np.arange(len(pictures)))
    num_batches = math.ceil(len(pictures) / extract.batch_size)
    features = np.concatenate(list(progress(batches, "Features", total=num_batches, unit="batch")))
    return dataclasses.replace(classifier, scaling=Scaling()), features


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
