"""Concrete dropout (Gal, Hron and Kendall 2017): each layer learns its rate by gradient descent."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.scipy.special import entr

from idsam.models.dropout import KeepProb

_TEMPERATURE = 0.1
_FIRST_DROP_RATE = 0.1


class ConcreteMLP(nn.Module):
    """`idsam.models.MLP` with relaxed masks. It brings its own prior, so turn weight decay off.

    The length scale makes that prior the `table` config's weight decay at a drop rate of zero.
    """

    num_classes: int
    num_train: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, keep_prob: KeepProb = None) -> jax.Array:
        penalty: Any = 0.0
        for layer, units in enumerate((*self.hidden, self.num_classes)):
            drop_rate: Any = 0.0
            if layer:
                first = nn.initializers.constant(jax.scipy.special.logit(_FIRST_DROP_RATE))
                log_odds = self.param(f"log_odds_{layer}", first, ())
                drop_rate, x = nn.sigmoid(log_odds), nn.relu(x)
                penalty -= x.shape[-1] * (entr(drop_rate) + entr(1 - drop_rate))
                if train:
                    noise = jax.random.logistic(self.make_rng("dropout"), x.shape)
                    x *= nn.sigmoid(-(log_odds + noise) / _TEMPERATURE) / (1 - drop_rate)
            dense = nn.Dense(units)
            x = dense(x)
            weights = dense.variables["params"]
            penalty += (weights["kernel"] ** 2).sum() / (2 * (1 - drop_rate))
            penalty += (weights["bias"] ** 2).sum() / 2
        return _with_penalty(x, penalty / self.num_train)


@jax.custom_vjp
def _with_penalty(logits: jax.Array, penalty: jax.Array) -> jax.Array:
    """The logits. Gradients are those of a loss to which `penalty` is added."""
    return logits


_with_penalty.defvjp(lambda logits, _: (logits, None), lambda _, grad: (grad, jnp.float32(1)))
