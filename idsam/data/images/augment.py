"""From stored pixels to a model's input, on the device."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax

from idsam.data.images.autoaugment import autoaugment
from idsam.data.images.geometry import about_centre, rotation, warp
from idsam.data.preprocessing.protocol import Scaling


@dataclass(frozen=True)
class Augmentation:
    """The random changes, in the order in which they apply. The defaults change nothing."""

    autoaugment: str = "none"
    rotation: float = 0  # Degrees either way.
    zoom: float = 0  # Share of the size, either way.
    shift: float = 0  # Share of the side, either way.
    shear: float = 0  # Degrees either way.
    flip: bool = False
    crop_padding: int = 0
    cutout: int = 0  # The square's side.


def standardise(images: jax.Array, pixels: Scaling) -> jax.Array:
    return _standardised(_levels(images, pixels), pixels)


def augment(
    key: jax.Array, images: jax.Array, pixels: Scaling, augmentation: Augmentation
) -> jax.Array:
    """Standardised images, each with random changes of its own."""
    one = functools.partial(_augment_one, pixels=pixels, changes=augmentation)
    return jax.vmap(one)(jax.random.split(key, len(images)), images)


def _augment_one(
    key: jax.Array, image: jax.Array, pixels: Scaling, changes: Augmentation
) -> jax.Array:
    policy_key, affine_key, key = jax.random.split(key, 3)
    draws = jax.random.uniform(key, (5,))
    image = _levels(image, pixels)
    if changes.autoaugment != "none":
        image = autoaugment(policy_key, jnp.round(image).clip(0, 255), changes.autoaugment)
    if changes.rotation or changes.zoom or changes.shift or changes.shear:
        image = _affine(affine_key, image, changes)
    if changes.flip:
        image = jnp.where(draws[0] < 0.5, image[:, ::-1], image)
    if changes.crop_padding:
        image = _crop(image, changes.crop_padding, draws[1:3])
    image = _standardised(image, pixels)
    return _cutout(image, changes.cutout, draws[3:]) if changes.cutout else image


def _levels(images: jax.Array, pixels: Scaling) -> jax.Array:
    return (images.astype(jnp.float32) - pixels.black) * pixels.gain


def _standardised(levels: jax.Array, pixels: Scaling) -> jax.Array:
    return (levels - jnp.asarray(pixels.mean)) / jnp.asarray(pixels.std)


def _affine(key: jax.Array, image: jax.Array, changes: Augmentation) -> jax.Array:
    turn, zoom, shear, *shift = jax.random.uniform(key, (5,), minval=-1, maxval=1)
    slant = jnp.eye(2).at[0, 1].set(jnp.tan(jnp.radians(changes.shear * shear)))
    linear = jnp.dot(rotation(changes.rotation * turn), slant, precision="highest")
    matrix = about_centre(linear / (1 + changes.zoom * zoom), image.shape)
    offset = changes.shift * jnp.array(shift) * jnp.array([image.shape[1], image.shape[0]])
    return warp(image, matrix.at[:, 2].add(offset), smooth=True)


def _crop(image: jax.Array, padding: int, draws: jax.Array) -> jax.Array:
    padded = jnp.pad(image, [(padding, padding), (padding, padding), (0, 0)], mode="reflect")
    top, left = (draws * (2 * padding + 1)).astype(int)
    return lax.dynamic_slice(padded, (top, left, 0), image.shape)


def _cutout(image: jax.Array, side: int, draws: jax.Array) -> jax.Array:
    """Zero a square around any pixel. It may hang over the border."""
    height, width, _ = image.shape
    top, left = (draws * jnp.array([height, width])).astype(int) - side // 2
    y, x = jnp.mgrid[:height, :width]
    is_cut = (y >= top) & (y < top + side) & (x >= left) & (x < left + side)
    return jnp.where(is_cut[..., None], 0, image)
