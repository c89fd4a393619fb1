"""AutoAugment for one image of whole levels from 0 to 255, with torchvision's magnitudes.

Under `vmap` every branch runs for every image, so the fourteen operations are folded into three:
a warp, a lookup table and a blend. An operation sets one, and leaves the other two as identities.
"""

import jax
import jax.numpy as jnp
import numpy as np

from idsam.data.images.geometry import about_centre, rotation, warp
from idsam.data.images.policies import POLICIES

OPERATIONS = (
    *("identity", "shear_x", "shear_y", "translate_x", "translate_y", "rotate"),
    *("invert", "posterize", "solarize", "auto_contrast", "equalize"),
    *("brightness", "color", "contrast", "sharpness"),
)


def autoaugment(key: jax.Array, image: jax.Array, policy: str) -> jax.Array:
    """Apply a sub-policy drawn at random."""
    table = np.array(
        [
            [(OPERATIONS.index(name), chance, magnitude) for name, chance, magnitude in steps]
            for steps in POLICIES[policy]
        ],
        np.float32,
    )
    choice, *draws = jax.random.uniform(key, (5,))
    steps = jnp.asarray(table)[(choice * len(table)).astype(int)]
    for (operation, chance, magnitude), luck, coin in zip(steps, draws[:2], draws[2:], strict=True):
        sign = jnp.where(coin < 0.5, -1, 1)
        image = apply_operation(image, jnp.where(luck < chance, operation, 0), magnitude, sign)
    return image


def apply_operation(
    image: jax.Array, operation: jax.Array, magnitude: jax.Array, sign: jax.Array
) -> jax.Array:
    """Apply `OPERATIONS[operation]` at a magnitude from 0 to 9."""

    def pick(default: jax.Array, **options: jax.Array) -> jax.Array:
        for name, option in options.items():
            default = jnp.where(operation == OPERATIONS.index(name), option, default)
        return default

    height, width, channels = image.shape
    strength = sign * magnitude / 9
    same = jnp.eye(2, 3)
    matrix = pick(
        same,
        shear_x=same.at[0, 1].set(0.3 * strength),
        shear_y=same.at[1, 0].set(0.3 * strength),
        translate_x=same.at[0, 2].set(jnp.trunc(width * 150 / 331 * strength)),
        translate_y=same.at[1, 2].set(jnp.trunc(height * 150 / 331 * strength)),
        rotate=about_centre(rotation(30 * strength), image.shape),
    )
    levels = warp(image, matrix, smooth=False).astype(jnp.int32)

    ramp, channel = jnp.arange(256)[:, None], jnp.arange(channels)
    histogram = jnp.zeros((256, channels), jnp.int32).at[levels, channel].add(1)
    darkest, brightest = levels.min(axis=(0, 1)), levels.max(axis=(0, 1))
    dropped_bits = jnp.round(4 * magnitude / 9).astype(jnp.int32)
    stretched = (ramp - darkest) * 255 // jnp.maximum(brightest - darkest, 1)
    table = pick(
        ramp,
        invert=255 - ramp,
        posterize=ramp >> dropped_bits << dropped_bits,
        solarize=jnp.where(9 * ramp >= 255 * (9 - magnitude), 255 - ramp, ramp),
        auto_contrast=jnp.where(brightest > darkest, stretched, ramp),
        equalize=_equalizing_table(histogram, histogram[brightest, channel]),
    )
    image = table[levels, channel].astype(jnp.float32)

    grey = _grey(image)
    base = pick(
        image,
        brightness=jnp.zeros(()),
        color=grey,
        contrast=jnp.round(grey.mean()),
        sharpness=_blurred(image),
    )
    return jnp.floor(jnp.clip(base + (1 + 0.9 * strength) * (image - base), 0, 255))


def _equalizing_table(histogram: jax.Array, brightest_count: jax.Array) -> jax.Array:
    step = (histogram.sum(axis=0) - brightest_count) // 255
    below = jnp.cumsum(histogram, axis=0) - histogram
    spread = jnp.minimum(255, (below + step // 2) // jnp.maximum(step, 1))
    return jnp.where(step > 0, spread, jnp.arange(256)[:, None])


def _grey(image: jax.Array) -> jax.Array:
    if image.shape[-1] != 3:
        return image
    return jnp.round((image * jnp.array([0.299, 0.587, 0.114])).sum(axis=-1, keepdims=True))


def _blurred(image: jax.Array) -> jax.Array:
    """A 3 x 3 blur with weight 5/13 at the centre. The border stays as it is."""
    height, width, _ = image.shape
    window = sum(image[y : height - 2 + y, x : width - 2 + x] for y in range(3) for x in range(3))
    return image.at[1:-1, 1:-1].set(jnp.round((window + 4 * image[1:-1, 1:-1]) / 13))
