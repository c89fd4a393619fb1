"""What a traced program shows of a model, before anything is compiled."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.interpreters.partial_eval import dce_jaxpr

from idsam.models.variables import variable_shapes


def used_inputs(traced: Any) -> list[bool]:
    """For each array among a jaxpr's arguments, whether any result depends on it."""
    return dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals))[1]


@functools.cache
def reads_keep_prob(module: nn.Module, example_shape: tuple[int, ...]) -> bool:
    """Flax's own `Dropout`, for one, has a fixed rate."""

    def training_pass(keep_prob: jax.Array, variables: Any) -> jax.Array:
        rngs = dict.fromkeys(["dropout", "descent"], jax.random.key(0))
        apply = functools.partial(module.apply, rngs=rngs, mutable=["batch_stats"])
        return apply(variables, jnp.zeros((2, *example_shape)), train=True, keep_prob=keep_prob)[0]

    traced = jax.make_jaxpr(training_pass)(jnp.float32(1), variable_shapes(module, example_shape))
    return used_inputs(traced)[0]
