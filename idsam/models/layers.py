"""Layers that the residual nets share, with the settings of Google's SAM models."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idsam.common.errors import InputError, check_choice
from idsam.models.dropout import POSITIONS, KeepProb

_FAN_OUT_NORMAL = nn.initializers.variance_scaling(2, "fan_out", "normal")


def conv(x: jax.Array, features: int, size: int, stride: int = 1, **options: Any) -> jax.Array:
    options = {"use_bias": False, "kernel_init": _FAN_OUT_NORMAL, **options}
    return nn.Conv(features, (size, size), stride, dtype=x.dtype, **options)(x)


def norm(x: jax.Array, train: bool, **options: Any) -> jax.Array:
    return nn.BatchNorm(not train, momentum=0.9, epsilon=1e-5, dtype=x.dtype, **options)(x)


def padded_shortcut(x: jax.Array, features: int, stride: int) -> jax.Array:
    """A shortcut without parameters: an average pool, then channels of zeros."""
    if stride > 1:
        x = nn.avg_pool(x, (stride, stride), (stride, stride), "SAME", count_include_pad=False)
    return jnp.pad(x, [(0, 0), (0, 0), (0, 0), (0, features - x.shape[-1])])


def classifier(x: jax.Array, num_classes: int) -> jax.Array:
    """Float32 logits. The kernel is uniform within 1 / sqrt(number of classes)."""
    initialiser = nn.initializers.variance_scaling(1 / 3, "fan_out", "uniform")
    return nn.Dense(num_classes, dtype=jnp.float32, kernel_init=initialiser)(x)


def place_dropout(position: str, keep_prob: KeepProb) -> tuple[KeepProb, KeepProb]:
    """The keep probability inside the blocks, and the one before the classifier."""
    check_choice("The dropout position", position, POSITIONS)
    return (keep_prob, None) if position == "block" else (None, keep_prob)


def blocks_per_group(depth: int, outside: int, per_block: int) -> int:
    """Blocks in each of three groups, for a net with `outside` layers that are in no block."""
    count, rest = divmod(depth - outside, 3 * per_block)
    if rest or count < 1:
        examples = ", ".join(str(outside + 3 * per_block * n) for n in (1, 2, 4))
        raise InputError(
            f"The depth is {depth}; it must be {3 * per_block}n + {outside}, such as {examples}."
        )
    return count
