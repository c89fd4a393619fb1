"""Classifying new images with a trained run."""

import dataclasses
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.special import entr

from idsam.common.arrays import Rows, take
from idsam.common.errors import InputError, check_choice
from idsam.data.dataset import ReadOptions, Split
from idsam.data.images import pictures
from idsam.data.preprocessing.pixels import measure_pixels
from idsam.data.preprocessing.protocol import Scaling
from idsam.data.readers import sources
from idsam.data.readers.array_files import arrange
from idsam.runs.run_data import EVALUATION_CROP
from idsam.runs.trained import TrainedRun, load_trained
from idsam.training.evaluation import Classifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Predictions:
    names: tuple[str, ...]  # File names, or row numbers.
    class_names: tuple[str, ...]
    classes: np.ndarray  # Positions in `class_names`.
    probabilities: np.ndarray  # (examples, classes); with samples, their mean.
    entropy: np.ndarray | None = None  # Of the mean probabilities, in nats.
    mutual_information: np.ndarray | None = None  # The part of it that is due to the masks.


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
) -> Predictions:
    """Classify images with a trained model.

    Args:
        workdir: A run's work directory.
        source: An array of images, a path or a TFDS name.
        samples: With 2 or more, average over this many dropout masks (Monte Carlo dropout).
        seed: Picks those masks.
        split: "train" or "test"; by default the test split, if the source has one.
        key, layout, data_dir: As `data.key`, `data.layout` and `data.dir` in a config.
    """
    if samples < 0 or samples == 1:
        raise InputError(f"samples is {samples}; it must be at least 2, or 0 for no sampling.")
    run = load_trained(workdir)
    if samples and run.resolved.keep_prob == 1:
        log.warning("The run has keep probability 1, so expect no spread between masks")
    options = ReadOptions(key=key, layout=layout, data_dir=data_dir, with_labels=False)
    chosen = _read_split(source, split, options, run)
    images = _fitted(chosen.examples, run)
    classifier = dataclasses.replace(
        run.classifier,
        pixels=_matching_pixels(images, run.classifier.pixels),
        batch_size=min(run.classifier.batch_size, len(images)),
    )
    parts = []
    for number, (batch, count) in enumerate(classifier.batches(images, np.arange(len(images)))):
        if samples:
            keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), number), samples)
            columns = _sampled(classifier, batch, run.resolved.keep_prob, keys)
        else:
            classes, log_probs = classifier.classify(batch)
            columns = (classes, np.exp(log_probs))
        parts.append([column[:count] for column in columns])
    names = chosen.names or tuple(map(str, range(len(images))))
    joined = map(np.concatenate, zip(*parts, strict=True))
    return Predictions(names, tuple(run.resolved.class_names), *joined)


def _sampled(
    classifier: Classifier, images: jax.Array, keep_prob: float, keys: jax.Array
) -> tuple[np.ndarray, ...]:
    draws = np.exp([classifier.classify(images, keep_prob, key)[1] for key in keys])
    mean = draws.mean(axis=0)
    entropy = entr(mean).sum(axis=-1)
    information = np.maximum(entropy - entr(draws).sum(axis=-1).mean(axis=0), 0)
    return mean.argmax(axis=-1), mean, entropy, information


def _read_split(source: Any, split: str | None, options: ReadOptions, run: TrainedRun) -> Split:
    if not isinstance(source, str | os.PathLike):
        return Split(arrange(np.asarray(source), options.layout, Path("The array")))
    height, width, channels = run.resolved.image_shape
    options = dataclasses.replace(options, picture_shape=(height, width, channels))
    dataset = sources.read(source, options)
    splits = {"train": dataset.train} | ({"test": dataset.test} if dataset.test else {})
    if split is None and dataset.test:
        log.info("Classifying the test split; --split=train gives the other")
        return dataset.test
    check_choice("The split", split or "train", splits)
    return splits[split or "train"]


def _fitted(images: Rows, run: TrainedRun) -> Rows:
    """The images, brought to the model's shape as its test images were."""
    height, width, channels = run.resolved.image_shape
    is_cropped = run.config.augment.random_resized_crop
    if not isinstance(images, pictures.Pictures):
        if images.shape[1:] == (height, width, channels) and not is_cropped:
            return images
        images = pictures.from_array(images, (height, width, channels))
        log.info("The images are brought to the model's shape, %s", images.image_shape)
    return dataclasses.replace(images, crop_share=EVALUATION_CROP if is_cropped else 1)


def _matching_pixels(images: Rows, trained: Scaling) -> Scaling:
    """Let a model that learnt from levels of 0..255 read 0..1, and the other way round."""
    if trained.black != 0 or trained.gain not in (1, 255):
        return trained
    if images.dtype.kind != "f":
        brightest = take(images, np.arange(min(len(images), 100))).max()
        return trained._replace(gain=1.0) if brightest > 1 else trained
    found = measure_pixels(images, np.arange(len(images)))
    return trained._replace(gain=found.gain) if found.black == 0 else trained
