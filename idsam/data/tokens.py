"""A sequence model's states, of shape (sequences, tokens, features). Padding is all zeros."""

from typing import Any

import numpy as np

from idsam.common.arrays import Rows, blocks, take
from idsam.common.errors import InputError
from idsam.data.array_likes import LazyRows, to_numpy
from idsam.data.classes import flatten_labels
from idsam.data.dataset import Split

TOKEN_LAYOUTS = ("tokens", "pooled")
_FAR_FROM_SQUARE = 2.5


def check_not_tokens(array: Rows, source: object) -> None:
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


def token_split(array: Rows, labels: np.ndarray | None, layout: str, source: object) -> Split:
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
    return Split(_tokens(array, sequences, places), labels, groups=sequences, group_names=names)


def without_padding(states: Rows, attention_mask: Any, name: object) -> Rows:
    """With zeros in its place, which the layouts skip."""
    mask = to_numpy(attention_mask)
    if len(states.shape) != 3 or mask.shape != states.shape[:2]:
        raise InputError(
            f"{name} has shape {states.shape}, and the attention mask {mask.shape}. They must be "
            "(sequences, tokens, features) and (sequences, tokens)."
        )
    if not np.isin(mask, (0, 1)).all() or not mask.any(axis=1).all():
        raise InputError(
            "The attention mask must be 1 at tokens and 0 at padding, with a token in each row."
        )
    is_token, dtype = mask.astype(bool)[..., None], states.dtype.newbyteorder("=")
    return LazyRows(
        lambda rows: np.where(is_token[rows], take(states, rows), 0).astype(dtype),
        states.shape,
        dtype,
    )


def _mean_of_tokens(block: np.ndarray) -> np.ndarray:
    counts = np.maximum(block.any(axis=2).sum(axis=1, keepdims=True), 1)
    return (block.sum(axis=1, dtype=np.float64) / counts).astype(np.result_type(block, np.float32))


def _tokens(array: Rows, sequences: np.ndarray, places: np.ndarray) -> Rows:
    """One row for each token that is no padding."""
    width, dtype = array.shape[2], array.dtype.newbyteorder("=")

    def read(indices: np.ndarray) -> np.ndarray:
        needed, owners = np.unique(sequences[indices], return_inverse=True)
        rows = np.empty((len(indices), width), dtype)
        for part, block in blocks(array, needed, "Reading tokens"):
            here = (part.start <= owners) & (owners < part.stop)
            rows[here] = block[owners[here] - part.start, places[indices[here]]]
        return rows

    return LazyRows(read, (len(places), width), dtype)
