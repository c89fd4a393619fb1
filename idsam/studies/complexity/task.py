"""The study's data: two Gaussian classes, or a user's labelled examples."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from idsam.common.arrays import row_size, take
from idsam.common.errors import InputError
from idsam.common.sizes import format_bytes, memory_budget_bytes
from idsam.config.settings import DataSettings, Settings
from idsam.config.validation import validate
from idsam.data.batches import Examples
from idsam.data.identity import fingerprint
from idsam.data.labelled import read_labelled
from idsam.data.splits import stratified_split
from idsam.data.tables.table import is_table
from idsam.runs.fingerprints import Fingerprints
from idsam.runs.run_data import load_run_data, read_options
from idsam.studies.complexity.settings import StudySettings


@dataclass(frozen=True)
class Task:
    """A seed's training set of size n is the first n rows in its line of `orders`."""

    inputs: np.ndarray
    labels: np.ndarray
    orders: np.ndarray
    test_inputs: np.ndarray
    test_labels: np.ndarray
    best_accuracy: float | None
    fingerprints: Fingerprints

    @property
    def num_classes(self) -> int:
        return int(max(self.labels.max(), self.test_labels.max())) + 1


def gaussians(settings: StudySettings, dimensions: int, num_seeds: int) -> Task:
    """Equally likely classes of unit covariance, with means on the diagonal."""

    def draw(count: int, *seed: int) -> tuple[np.ndarray, np.ndarray]:
        labels = np.arange(count, dtype=np.int32) % 2
        noise = np.random.default_rng([settings.seed, *seed]).standard_normal((count, dimensions))
        offset = (labels[:, None] - 0.5) * settings.data.separation / np.sqrt(dimensions)
        return (noise + offset).astype(np.float32), labels

    size = max(settings.sizes)
    _check_fits(num_seeds * size + settings.data.test_size, dimensions, "Lower sizes or num_seeds.")
    inputs, labels = zip(*(draw(size, 1, seed) for seed in range(num_seeds)), strict=True)
    return Task(
        np.concatenate(inputs),
        np.concatenate(labels),
        np.arange(num_seeds * size).reshape(num_seeds, size),
        *draw(settings.data.test_size, 0),
        best_accuracy=float(norm.cdf(settings.data.separation / 2)),
        fingerprints=Fingerprints("gaussians"),
    )


def from_source(settings: StudySettings) -> Task:
    """The user's examples, read as for training, then flattened and standardised."""
    as_run = _as_run(settings)
    validate(as_run)
    data = load_run_data(as_run)
    has_own_units = is_table(data.train.source) or (data.is_tabular and settings.data.scale)
    data = data.prepared(data.fit(as_run.data))
    assert data.test is not None  # A fifth is held out of data that has no test split.
    remedy = "Use fewer examples, or shrink pictures with --config.data.image_size."
    _check_fits(len(data.train) + len(data.test), row_size(data.train.source), remedy)

    num_tested = min(len(data.test), settings.data.test_size)
    test = data.test.subset(stratified_split(data.test.labels, num_tested, 0)[0])
    x, test_x = _flat(data.train), _flat(test)
    if not has_own_units:
        # Columns may be in different units. Pixels share one, and some hardly vary.
        axis = 0 if data.is_tabular else None
        mean, spread = x.mean(axis, dtype=np.float64), x.std(axis, dtype=np.float64)
        mean, spread = np.float32(mean), np.float32(np.where(spread > 0, spread, 1))
        x, test_x = (x - mean) / spread, (test_x - mean) / spread
    y, seeds = data.train.labels, range(settings.num_seeds)
    orders = np.stack([_balanced_order(y, [settings.seed, seed]) for seed in seeds])
    return Task(x, y, orders, test_x, test.labels, None, data.fingerprints)


def flat_fingerprint(settings: StudySettings) -> str:
    """The fingerprint that a study of format 1 holds: that of the whole splits, flattened."""
    data = _as_run(settings).data
    splits = read_labelled(data.source, read_options(data)).splits
    return "".join(fingerprint(_flat(each), each.labels, from_pictures=False) for each in splits)


def _as_run(settings: StudySettings) -> Settings:
    shared = vars(settings.data).keys() & vars(DataSettings()).keys()
    fields = {name: getattr(settings.data, name) for name in shared}
    # With no memory on the device, no picture is decoded before the size is checked.
    return Settings(data=DataSettings(**fields, device_memory="1B"))


def _check_fits(num_examples: int, num_features: int, remedy: str) -> None:
    size = num_examples * num_features * np.dtype(np.float32).itemsize
    if size > memory_budget_bytes(None):
        raise InputError(
            f"The study holds its data in memory, and {format_bytes(size)} is over a quarter of "
            f"the RAM. {remedy}"
        )


def _flat(split: Examples) -> np.ndarray:
    return take(split.source, split.rows).reshape(len(split), -1).astype(np.float32)


def _balanced_order(labels: np.ndarray, seed: list[int]) -> np.ndarray:
    """A shuffle in whose every beginning the classes have their shares."""
    rng, progress = np.random.default_rng(seed), np.empty(len(labels))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        progress[rows] = (rng.permutation(len(rows)) + rng.random()) / len(rows)
    return np.argsort(progress)
