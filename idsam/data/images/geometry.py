"""Affine changes of one (height, width, channels) image."""

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates


def about_centre(linear: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """The 2 x 3 map that applies a 2 x 2 one around the image's centre."""
    centre = jnp.array([shape[1], shape[0]]) / 2
    return jnp.column_stack([linear, centre - (linear * centre).sum(axis=1)])


def rotation(degrees: jax.Array) -> jax.Array:
    """Where each output pixel reads from, for an anticlockwise turn."""
    cos, sin = jnp.cos(jnp.radians(degrees)), jnp.sin(jnp.radians(degrees))
    return jnp.array([[cos, -sin], [sin, cos]])


def warp(image: jax.Array, matrix: jax.Array, *, smooth: bool) -> jax.Array:
    """Fill the pixel centred at (x, y) from `matrix @ (x, y, 1)`. Outside the image is black."""
    height, width, _ = image.shape
    y, x = jnp.mgrid[:height, :width] + 0.5
    source_x, source_y = (row[0] * x + row[1] * y + row[2] for row in matrix)
    if smooth:
        coordinates = [source_y - 0.5, source_x - 0.5]
        return jax.vmap(lambda plane: map_coordinates(plane, coordinates, order=1), 2, 2)(image)
    rows, columns = jnp.floor(source_y).astype(int), jnp.floor(source_x).astype(int)
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return jnp.where(is_inside[..., None], image.at[rows, columns].get(mode="clip"), 0)
