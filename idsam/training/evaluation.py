"""A model's predictions, with augmentation off."""

import functools
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from idsam.common.arrays import Rows
from idsam.common.cpu_tuning import THREADED_CONVOLUTIONS, tuned_jit
from idsam.common.sizes import rounded_up
from idsam.data.batches import place
from idsam.data.images.augment import standardise
from idsam.data.padding import map_batches
from idsam.data.preprocessing.protocol import Scaling
from idsam.models.variables import Variables
from idsam.models.voting import vote
from idsam.training.sharding import BatchSharding


@dataclass(frozen=True)
class Classifier:
    model: nn.Module
    variables: Variables
    scaling: Scaling
    sharding: BatchSharding
    batch_size: int

    @property
    def padded_batch_size(self) -> int:
        """It divides over the devices."""
        return rounded_up(self.batch_size, self.sharding.mesh.size)

    def classify(self, source: Rows, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes and the log-probabilities of those rows, with dropout off."""
        parts = map_batches(self.classify_batch, source, rows, self.padded_batch_size, "Evaluating")
        classes, log_probs = map(np.concatenate, zip(*parts, strict=True))
        return classes, log_probs

    def classify_batch(
        self, batch: np.ndarray, keep_prob: float | None = None, key: jax.Array | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """With `keep_prob` and `key`, dropout stays on."""
        inputs = place(batch, self.sharding.by_example)
        classes, log_probs = eval_step(
            self.model, self.sharding, self.variables, inputs, self.scaling, keep_prob, key
        )
        return np.asarray(classes), np.asarray(log_probs, np.float64)


@functools.partial(tuned_jit, options=THREADED_CONVOLUTIONS, static_argnums=(0,))
def eval_step(
    model: nn.Module,
    sharding: BatchSharding,
    variables: Variables,
    inputs: jax.Array,
    scaling: Scaling,
    keep_prob: jax.Array | None,
    key: jax.Array | None,
) -> tuple[jax.Array, jax.Array]:
    rngs = {} if key is None else {"dropout": key}
    inputs = standardise(inputs, scaling)
    logits: Any = model.apply(variables, inputs, train=False, keep_prob=keep_prob, rngs=rngs)
    return jax.lax.with_sharding_constraint(vote(logits), sharding.replicated)
