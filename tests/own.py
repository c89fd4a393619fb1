"""A user's own optimiser, models and rule, by the manual's contracts."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

import idsam
from idsam.models import Dropout


def lion(learning_rate, weight_decay, mask):
    """Its state also holds a random key and an empty array, as some of Optax's do."""
    empty = optax.GradientTransformation(lambda _: jnp.zeros(0), lambda *given: given[:2])
    noise = optax.add_noise(0.01, 0.5, jax.random.key(0))
    return optax.chain(
        empty, noise, optax.lion(learning_rate, weight_decay=weight_decay, mask=mask)
    )


class Dense(nn.Module):
    num_classes: int
    widths: tuple[int, ...] = (4,)
    activation: str = "relu"

    @nn.compact
    def __call__(self, x, *, train, keep_prob):
        x = x.reshape(len(x), -1)
        for width in self.widths:
            x = Dropout()(getattr(nn, self.activation)(nn.Dense(width)(x)), keep_prob)
        return nn.Dense(self.num_classes)(x)


class Fading(idsam.Rule):
    """From no dropout down to keep 0.5, in even steps."""

    def init(self, context):
        return idsam.RuleState(1.0, {"fall": 0.5 / context.total_steps})

    def update(self, state, loss):
        return state._replace(keep_prob=state.keep_prob - state.memory["fall"])


class Listening(idsam.Rule):
    """Shows the loss that it is given, as exp(-|loss|)."""

    def init(self, context):
        return idsam.RuleState(1.0, {})

    def update(self, state, loss):
        return state._replace(keep_prob=jnp.exp(-jnp.abs(loss)))


class Falling(Fading):
    def init(self, context):
        return idsam.RuleState(1.0, {"fall": -0.1})


class Forgetful(Fading):
    def update(self, state, loss):
        return state._replace(memory={})


class FixedDropout(nn.Module):
    """Takes `keep_prob` and `unused`, and reads neither."""

    num_classes: int
    unused: int = 0
    extra_logits: int = 0
    extra_logits_in_use: int = 0

    @nn.compact
    def __call__(self, x, *, train, keep_prob):
        x = nn.relu(nn.Dense(8)(x.reshape(len(x), -1)))
        x = nn.Dropout(0.2, deterministic=not train)(x)
        Dropout()(x, keep_prob)  # Its result is thrown away.
        logits = nn.Dense(self.num_classes + self.extra_logits)(x)
        return logits if train else jnp.pad(logits, ((0, 0), (0, self.extra_logits_in_use)))
