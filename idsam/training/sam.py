"""Sharpness-aware minimisation (Foret et al. 2021) as an Optax transformation."""

import math

import jax
import jax.numpy as jnp
import optax

from idsam.common.errors import InputError


def sam(
    optimizer: optax.GradientTransformation, rho: float = 0.05
) -> optax.GradientTransformationExtraArgs:
    """Give `optimizer` the gradient at w + rho * g / |g|, where g is the gradient at w.

    One `update` is one whole step, and takes `grad_fn(params, i)` as in Optax's opaque mode. That
    function should use the same batch and dropout key that gave g. With `rho=0` it is not called.

    >>> tx, w = sam(optax.sgd(0.1), rho=0.05), jnp.array(1.0)
    >>> gradient = jax.grad(lambda w: w**2 / 2)
    >>> updates, _ = tx.update(gradient(w), tx.init(w), w, grad_fn=lambda w, i: gradient(w))
    >>> round(float(w + updates), 3)
    0.895
    """
    if not (math.isfinite(rho) and rho >= 0):
        raise InputError(f"rho is {rho}; it must be finite and at least 0.")
    if rho == 0:
        return optax.with_extra_args_support(optimizer)

    def against_the_ascent(grads: optax.Updates, _: optax.Params | None) -> optax.Updates:
        # Optax flips this sign. Its own normaliser gives NaN for a zero gradient.
        length = optax.tree.norm(optax.tree.cast(grads, jnp.float32))
        scale = -rho / jnp.where(length > 0, length, 1)
        return jax.tree.map(lambda grad: (scale * grad).astype(grad.dtype), grads)

    adversary = optax.stateless(against_the_ascent)
    return optax.contrib.sam(optimizer, adversary, opaque_mode=True)
