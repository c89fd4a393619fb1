"""The training loss."""

from collections.abc import Collection
from typing import Any

import jax
import numpy as np
import optax

from idsam.training.state import Hyperparameters


def classification_loss(logits: jax.Array, labels: jax.Array, hyper: Hyperparameters) -> jax.Array:
    """Each example's loss, for logits of shape (batch, classes)."""
    targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), hyper.label_smoothing)
    losses = optax.softmax_cross_entropy(logits, targets)
    if hyper.class_weights is not None:
        losses *= hyper.class_weights[labels]
    return losses


def l2_penalty(params: dict[str, Any], spared: Collection[str]) -> jax.Array:
    """Half the squared norm of all submodules but those that are `spared`."""
    decayed = {name: part for name, part in params.items() if name not in spared}
    return optax.tree.norm(decayed, squared=True) / 2


def balanced_weights(labels: np.ndarray, num_classes: int) -> np.ndarray:
    """Each class counts the same in all, and the mean weight of an example is 1."""
    counts = np.bincount(labels, minlength=num_classes)
    return len(labels) / (np.count_nonzero(counts) * np.maximum(counts, 1))
