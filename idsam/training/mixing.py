"""Mixup (Zhang et al. 2018) and CutMix (Yun et al. 2019), within one of SAM's groups."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.scipy.special import entr

from idsam.data.batches import Batch


class Mixing(NamedTuple):
    """Each is the alpha of the Beta distribution that the shares come from. 0 turns it off."""

    mixup: float = 0
    cutmix: float = 0


NO_MIXING = Mixing()


class MixedBatch(NamedTuple):
    inputs: Any
    labels: Any
    partner_labels: Any = None  # None if nothing is mixed.
    shares: Any = None  # How much of each input is the example's own.

    def over_labels(self, score: Callable[[Any], jax.Array]) -> jax.Array:
        """Each example's score for its own label and for its partner's, by their shares."""
        if self.partner_labels is None:
            return score(self.labels)
        return self.shares * score(self.labels) + (1 - self.shares) * score(self.partner_labels)


def mix(key: jax.Array, batch: Batch, mixing: Mixing) -> MixedBatch:
    """Mix each example with the one before it. With both methods on, a coin picks for each."""
    if not any(mixing):
        return MixedBatch(*batch)
    keys = jax.random.split(key, len(batch.labels))
    masks = jax.vmap(lambda key: _mask(key, batch.inputs.shape[1:], mixing))(keys)
    partners = jax.tree.map(lambda each: jnp.roll(each, 1, axis=0), batch)
    inputs = masks * batch.inputs + (1 - masks) * partners.inputs
    shares = masks.reshape(len(masks), -1).mean(axis=1)
    return MixedBatch(inputs, batch.labels, partners.labels, shares)


def unavoidable_loss(batch: MixedBatch, num_classes: int, label_smoothing: Any) -> jax.Array:
    """The loss that mixing adds for even a perfect net: the targets' gain in entropy."""
    if batch.partner_labels is None:
        return jnp.zeros(())

    def targets(labels: jax.Array) -> jax.Array:
        return optax.smooth_labels(jax.nn.one_hot(labels, num_classes), label_smoothing).T

    gain = entr(batch.over_labels(targets)) - entr(targets(batch.labels))
    return gain.sum(axis=0).mean()


def _mask(key: jax.Array, shape: tuple[int, ...], mixing: Mixing) -> jax.Array:
    """How much of each value is the example's own."""
    coin_key, blend_key, area_key, place_key = jax.random.split(key, 4)
    masks = []
    if mixing.mixup:
        share = jax.random.beta(blend_key, mixing.mixup, mixing.mixup)
        masks.append(jnp.full([1] * len(shape), share))
    if mixing.cutmix:
        area = jax.random.beta(area_key, mixing.cutmix, mixing.cutmix)
        masks.append(_outside_box(place_key, shape, area))
    return jnp.where(jax.random.bernoulli(coin_key), masks[0], masks[-1])


def _outside_box(key: jax.Array, shape: tuple[int, ...], area: jax.Array) -> jax.Array:
    """The box has that share of the picture's area, less what hangs over the border."""
    height, width, _ = shape
    centre_y, centre_x = jax.random.uniform(key, (2,))
    y, x = (jnp.arange(height) + 0.5) / height, (jnp.arange(width) + 0.5) / width
    distance = jnp.maximum(jnp.abs(y - centre_y)[:, None], jnp.abs(x - centre_x))
    return (distance >= jnp.sqrt(area) / 2).astype(jnp.float32)[..., None]
