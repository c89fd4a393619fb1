"""Labelled examples, and their way to the devices."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding

from idsam.common.arrays import Rows, row_size, take


class Batch(NamedTuple):
    inputs: Any
    labels: Any


@dataclass(frozen=True)
class Examples:
    """Some rows of a source, with their class numbers."""

    source: Rows
    rows: np.ndarray
    labels: np.ndarray
    groups: np.ndarray | None = None  # Examples of one number belong in one split.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def num_bytes(self) -> int:
        return len(self) * row_size(self.source) * self.source.dtype.itemsize

    def subset(self, positions: np.ndarray) -> "Examples":
        groups = None if self.groups is None else self.groups[positions]
        return Examples(self.source, self.rows[positions], self.labels[positions], groups)

    def read(self, positions: np.ndarray) -> Batch:
        return Batch(for_device(take(self.source, self.rows[positions])), self.labels[positions])


def for_device(inputs: np.ndarray) -> np.ndarray:
    return inputs if inputs.dtype == np.uint8 else inputs.astype(np.float32, copy=False)


def place(tree: Any, sharding: NamedSharding) -> Any:
    """Put arrays that every process holds whole on the devices."""

    def put(value: Any) -> jax.Array:
        array = np.asarray(value)
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    return jax.tree.map(put, tree)
