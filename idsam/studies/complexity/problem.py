"""The study's data: two Gaussian classes, or a user's labelled examples."""

import logging
from dataclasses import dataclass

import numpy as np
from ml_collections import ConfigDict
from scipy.stats import norm

from idsam.common.arrays import row_size, take
from idsam.common.errors import InputError
from idsam.common.sizes import format_bytes, memory_budget_bytes
from idsam.data.dataset import ReadOptions, Split
from idsam.data.identity import fingerprint
from idsam.data.labels import number_classes
from idsam.data.readers import sources
from idsam.data.splits import stratified_split

log = logging.getLogger(__name__)

_HELD_OUT = 0.2


@dataclass(frozen=True)
class Problem:
    """A seed's training set of size n is the first n rows in its line of `orders`."""

    inputs: np.ndarray
    labels: np.ndarray
    orders: np.ndarray
    test_inputs: np.ndarray
    test_labels: np.ndarray
    best_accuracy: float | None
    fingerprint: str

    @property
    def num_classes(self) -> int:
        return int(max(self.labels.max(), self.test_labels.max())) + 1


def gaussians(config: ConfigDict, dimensions: int, num_seeds: int) -> Problem:
    """Equally likely classes of unit covariance, with means on the diagonal."""

    def draw(count: int, *seed: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(count, dtype=np.int32) % 2
        noise = np.random.default_rng([config.seed, *seed]).standard_normal((count, dimensions))
        offset = (labels[:, None] - 0.5) * config.data.separation / np.sqrt(dimensions)
        return (noise + offset).astype(np.float32), labels

    size = max(config.sizes)
    inputs, labels = zip(*(draw(size, 1, seed) for seed in range(num_seeds)), strict=True)
    return Problem(
        np.concatenate(inputs),
        np.concatenate(labels),
        np.arange(num_seeds * size).reshape(num_seeds, size),
        *draw(config.data.test_size, 0),
        best_accuracy=float(norm.cdf(config.data.separation / 2)),
        fingerprint="gaussians",
    )


def from_source(config: ConfigDict) -> Problem:
    """The user's examples, flattened and standardised."""
    data = config.data
    options = ReadOptions(data.key, data.labels, data.layout, data.image_size, data_dir=data.dir)
    dataset = sources.read(data.source, options)
    splits = [each for each in (dataset.train, dataset.test) if each and each.labels is not None]
    if dataset.train.labels is None:
        raise InputError(f"{data.source} has no labels. Name them with --config.data.labels.")
    names, labels = number_classes([s.labels for s in splits if s.labels is not None], None)
    if len(names) < 2:
        raise InputError(f"Every label is {names[0]!r}; the study needs at least two classes.")
    size = sum(len(each) for each in splits) * row_size(dataset.train.examples) * 4
    if size > memory_budget_bytes(None):
        raise InputError(
            f"The study holds its data in memory, and {format_bytes(size)} is over a quarter of "
            "the RAM. Set --config.data.image_size, or use fewer examples."
        )
    parts = [(_flat(split), y) for split, y in zip(splits, labels, strict=True)]
    identity = "".join(fingerprint(*part, from_pictures=False) for part in parts)
    if len(parts) == 1:
        held, rest = stratified_split(labels[0], max(1, round(_HELD_OUT * len(labels[0]))), 0)
        log.info("The data has no labelled test split, so %d examples are held out", len(held))
        parts = [(parts[0][0][rows], labels[0][rows]) for rows in (rest, held)]
    (x, y), (test_x, test_y) = parts
    chosen = stratified_split(test_y, min(len(test_y), data.test_size), 0)[0]
    # Columns may be in different units. Pixels share one, and some hardly vary.
    axis = 0 if len(dataset.train.examples.shape) == 2 else None
    mean, spread = x.mean(axis, dtype=np.float64), x.std(axis, dtype=np.float64)
    mean, spread = np.float32(mean), np.float32(np.where(spread > 0, spread, 1))
    orders = np.stack([_balanced_order(y, [config.seed, seed]) for seed in range(config.num_seeds)])
    x, test_x = (x - mean) / spread, (test_x[chosen] - mean) / spread
    return Problem(x, y, orders, test_x, test_y[chosen], None, identity)


def _flat(split: Split) -> np.ndarray:
    return take(split.examples, np.arange(len(split))).reshape(len(split), -1).astype(np.float32)


def _balanced_order(labels: np.ndarray, seed: list[int]) -> np.ndarray:
    """A shuffle in whose every beginning the classes have their shares."""
    rng, progress = np.random.default_rng(seed), np.empty(len(labels))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        progress[rows] = (rng.permutation(len(rows)) + rng.random()) / len(rows)
    return np.argsort(progress)
