"""The examples that `idsam estimate` measures."""

import argparse
from typing import Any

from idsam.common.errors import InputError
from idsam.data.dataset import Dataset, ReadOptions
from idsam.data.readers import sources


def read_source(arguments: argparse.Namespace) -> tuple[Dataset, dict[str, Any]]:
    """The data as numbers, and what was done to it, for the findings."""
    reading = ("key", "labels", "layout", "image_size", "data_dir")
    options = {name: getattr(arguments, name) for name in reading}
    dataset = sources.read(
        arguments.source, ReadOptions(**options, with_labels=arguments.per_class)
    )
    if arguments.per_class and dataset.train.labels is None:
        raise InputError(
            f"--per-class needs labels, and {arguments.source} has none. See --labels."
        )
    return dataset, {}
