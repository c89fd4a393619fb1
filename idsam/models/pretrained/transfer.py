"""A new classifier on a pretrained trunk."""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from idsam.models.dropout import Dropout, KeepProb
from idsam.models.layers import place_dropout
from idsam.models.named_layers import FEATURES, Layer

TRUNK = "trunk"


class Transfer(nn.Module):
    """Takes pictures, or the trunk's features as (batch, features), which is how a head trains."""

    trunk: nn.Module
    num_classes: int
    dropout_position: str = "head"
    dtype: Any = jnp.float32

    # Weight decay pulls towards zero, and so away from what the trunk has learnt.
    undecayed: ClassVar = (TRUNK,)

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, keep_prob: KeepProb = None) -> jax.Array:
        in_blocks, in_head = place_dropout(self.dropout_position, keep_prob)
        if x.ndim == 4:
            x = Layer(name=FEATURES)(self.trunk(x.astype(self.dtype), in_blocks))
        # Features of one scale let one learning rate suit every trunk.
        x = Dropout()(nn.LayerNorm(use_bias=False, use_scale=False)(x), in_head)
        # A random head would pull the trunk in random directions.
        head = nn.Dense(self.num_classes, kernel_init=nn.initializers.zeros, name="head")
        return Layer(name="logits")(head(x))


def with_trunk(variables: dict[str, Any], trunk: dict[str, Any]) -> dict[str, Any]:
    """A `Transfer`'s variables, with those of its trunk put in."""
    collections = {name: {**variables.get(name, {}), TRUNK: own} for name, own in trunk.items()}
    return {**variables, **collections}


def trunk_of(variables: dict[str, Any]) -> dict[str, Any]:
    return {name: collection[TRUNK] for name, collection in variables.items()}
