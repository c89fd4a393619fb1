"""A sequence model's states, of shape (sequences, tokens, features). Padding is all zeros."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsam.common.arrays import Rows, blocks, take
from idsam.common.errors import InputError
from idsam.data.dataset import Split
from idsam.data.labels import flatten_labels

TOKEN_LAYOUTS = ("tokens", "pooled")
_FAR_FROM_SQUARE = 2.5


def check_not_tokens(array: Rows, source: Path) -> None:
    """Pixels are seldom negative, and pictures seldom so oblong."""
    if len(array.shape) != 3 or array.dtype.kind != "f":
        return
    shorter, longer = sorted(array.shape[1:])
    some = np.arange(0, len(array), 1 + len(array) // 8)
    if shorter > 1 and longer >= _FAR_FROM_SQUARE * shorter and (take(array, some) < 0).any():
        raise InputError(
            f"{source} has shape {array.shape} and signed values, so it may hold token states or "
            "grey pictures. Set --layout to tokens (each token is a point), pooled (each "
            "sequence's mean is one), features (each whole sequence is one) or grey."
        )


def token_split(array: Rows, labels: np.ndarray | None, layout: str, source: Path) -> Split:
    """Tokens take their sequence's label, unless the labels are of shape (sequences, tokens)."""
    if len(array.shape) != 3 or array.dtype.kind not in "buif":
        raise InputError(
            f"{source} has shape {array.shape} and type {array.dtype}. The layout {layout} needs "
            "numbers, of shape (sequences, tokens, features)."
        )
    parts = (block for _, block in blocks(array, np.arange(len(array)), "Reading tokens"))
    if layout == "pooled":
        flat = None if labels is None else flatten_labels(labels, len(array), source)
        return Split(np.concatenate([_mean_of_tokens(block) for block in parts]), flat)
    sequences, places = np.nonzero(np.concatenate([block.any(axis=2) for block in parts]))
    if labels is not None and labels.shape == array.shape[:2]:
        labels = flatten_labels(labels[sequences, places], len(places), source)
    elif labels is not None:
        labels = flatten_labels(labels, len(array), source)[sequences]
    names = np.arange(len(array)).astype(str)
    return Split(_Tokens(array, sequences, places), labels, groups=sequences, group_names=names)


def _mean_of_tokens(block: np.ndarray) -> np.ndarray:
    counts = np.maximum(block.any(axis=2).sum(axis=1, keepdims=True), 1)
    return (block.sum(axis=1, dtype=np.float64) / counts).astype(np.result_type(block, np.float32))


@dataclass(frozen=True)
class _Tokens:
    """One row for each token that is no padding, read on demand."""

    array: Rows
    sequences: np.ndarray
    places: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.array.shape[2]

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype.newbyteorder("=")

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        needed, owners = np.unique(self.sequences[indices], return_inverse=True)
        rows = np.empty((len(indices), self.shape[1]), self.dtype)
        for part, block in blocks(self.array, needed, "Reading tokens"):
            here = (part.start <= owners) & (owners < part.stop)
            rows[here] = block[owners[here] - part.start, self.places[indices[here]]]
        return rows
