"""`idsam estimate --features`: the examples as a model sees them."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.storage import replacing
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.inference.probes import open_probe


def read_features(
    arguments: argparse.Namespace, options: ReadOptions
) -> tuple[Dataset, np.ndarray | None]:
    """Those of the source, and those of the reference if there is one."""

    def features_of(source: str, with_labels: bool) -> tuple[Split, np.ndarray]:
        reading = dataclasses.replace(options, with_labels=with_labels)
        probe = open_probe(arguments.features, source, reading, allow_code=arguments.allow_code)
        return probe.split, probe.features(np.arange(len(probe.split)))

    path = arguments.save_features
    saves_labels = path is not None and path.suffix.lower() == ".npz"
    split, features = features_of(arguments.source, options.with_labels or saves_labels)
    if path:
        _save(path, features, split)
    reference = features_of(arguments.reference, False)[1] if arguments.reference else None
    return Dataset(dataclasses.replace(split, examples=features)), reference


def _save(path: Path, features: np.ndarray, split: Split) -> None:
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, features)
        else:
            arrays: dict[str, Any] = {"x": features, "y": split.labels, "names": split.names}
            np.savez(file, **{name: each for name, each in arrays.items() if each is not None})
