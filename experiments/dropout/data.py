"""The files that the settings train on, made from the public data."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import idsam
from experiments.dropout.settings import LABEL_NOISE, TABLES, Setting
from idsam.common.arrays import take
from idsam.common.storage import cache_directory, replacing
from idsam.data.dataset import ReadOptions, Split
from idsam.data.readers import sources

TEST_FRACTION = 0.35
MAX_TEST_EXAMPLES = 3000
_POOL = 3000  # Each seed draws its training and validation images from this many.


def data_fields(setting: Setting, public: Path, made: Path) -> dict[str, Any]:
    """The config fields that name a setting's data. Files that it needs are written to `made`."""
    made.mkdir(parents=True, exist_ok=True)
    if setting.model != "mlp":
        path, rows = made / f"{setting.name}.npz", (range(_POOL), range(MAX_TEST_EXAMPLES))
        write_halved(images_path(public, setting.data), path, *rows, noisy=setting.noisy)
        return {"data.source": path}
    file, labels = TABLES[setting.data]
    if not setting.noisy:
        fields = {"data.source": public / file, "data.test_fraction": TEST_FRACTION}
        return fields | {"data.labels": labels}
    frame = pd.read_csv(public / file)
    test = frame.sample(frac=TEST_FRACTION, random_state=0)
    train = frame.drop(test.index)
    train[labels] = _with_noise(train[labels].to_numpy())
    paths = {"data.source": made / f"noisy-{file}", "data.test_source": made / f"test-{file}"}
    for path, part in zip(paths.values(), (train, test), strict=True):
        with replacing(path) as output:
            part.to_csv(output, index=False)
    return paths | {"data.labels": labels}


def full_size_p_prime(public: Path, name: str) -> float:
    """On halved images Eq. 10 is no probability, so its arm takes the value of the originals."""
    images = sources.read(images_path(public, name), ReadOptions()).train.examples
    return idsam.suggest_keep_prob(images, cache_dir=cache_directory())


def images_path(public: Path, name: str) -> Path:
    folder = public / name
    return folder if folder.is_dir() else folder.with_suffix(".npz")


def write_halved(source: Path, path: Path, train: range, test: range, noisy: bool) -> None:
    """Those rows of the two splits. The test labels stay right."""
    dataset = sources.read(source, ReadOptions())
    assert dataset.test is not None
    x_train, y_train = _halved(dataset.train, np.array(train))
    x_test, y_test = _halved(dataset.test, np.array(test))
    y_train = _with_noise(y_train) if noisy else y_train
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        np.savez(file, x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)


def _halved(split: Split, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The images, with each square of four pixels averaged, and their labels."""
    height, width, channels = split.examples.shape[1:]
    squares = take(split.examples, rows).reshape(-1, height // 2, 2, width // 2, 2, channels)
    return squares.mean(axis=(2, 4)).round().astype(np.uint8), np.asarray(split.labels)[rows]


def _with_noise(labels: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    at_random = rng.choice(np.unique(labels), len(labels))
    return np.where(rng.random(len(labels)) < LABEL_NOISE, at_random, labels)
