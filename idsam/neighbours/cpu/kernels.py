"""The tiled search's compiled programs. A tile is an array of (rows, chunks, width)."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from idsam.common.cpu_tuning import WHOLE_SUMS, tuned_jit
from idsam.neighbours.rounding import UNDERFLOW, accumulator, rounding_margin

NO_LIMIT = float(np.finfo(np.float32).max)


class Side(NamedTuple):
    """One of the two tiles being compared."""

    tile: Any
    norms: Any  # Squared, and infinite for padding so that it is near nothing.
    limits: Any  # A row wants no point whose squared distance is above its limit.
    tie_breaks: Any  # What each row adds to its squared distance from the row that asks.


@functools.partial(jax.jit, static_argnames="seed_rank")
def screen(a: Side, b: Side, margin: Any, *, seed_rank: int = 0) -> jax.Array:
    """Mark the pairs that may lie within either point's limit.

    With `seed_rank`, a row's limit is first lowered to the distance of that rank within `b`.
    """
    norms, products, limits = a.norms[:, None] + b.norms, _products(a, b), a.limits
    if 0 < seed_rank <= len(b.tile):
        upper = norms * (1 + margin) - 2 * products + b.tie_breaks
        # A slice in place of this minimum would make XLA sort whole rows.
        ranked = -lax.top_k(-upper, seed_rank)[0].min(axis=1)
        limits = jnp.minimum(limits, ranked + UNDERFLOW)
    wanted_up_to = jnp.maximum(limits[:, None] - b.tie_breaks, b.limits - a.tie_breaks[:, None])
    return norms * (1 - margin) - 2 * products <= wanted_up_to


def pair_distances(pairs: Any, num_batches: Any, a: Any, b: Any) -> jax.Array:
    """Squared distances from differences, by chunk, for the first batches of (2, batches, size)."""
    wide = accumulator(a)

    def add_batch(batch: jax.Array, distances: jax.Array) -> jax.Array:
        differences = a[pairs[0, batch]].astype(wide) - b[pairs[1, batch]].astype(wide)
        return distances.at[batch].set(_sums(differences * differences))

    distances = jnp.zeros((*pairs.shape[1:], a.shape[1]), wide)
    return lax.fori_loop(0, num_batches, add_batch, distances)


_pair_program = tuned_jit(pair_distances, WHOLE_SUMS)


def marked_pairs(a: Side, b: Side, extra_margin: float, seed_rank: int = 0) -> np.ndarray:
    """The pairs that `screen` marks, as positions in the flat (rows of a, rows of b) matrix."""
    margin = np.float32(extra_margin + rounding_margin(a.tile.dtype, *a.tile.shape[1:]))
    return np.flatnonzero(np.asarray(screen(a, b, margin, seed_rank=seed_rank)))


def squared_distances(a: Any, b: Any, rows_a: np.ndarray, rows_b: np.ndarray) -> np.ndarray:
    """Squared distances between paired rows of two tiles, as float64. Exact for int8."""
    size = _batch_rows(a)
    capacity = 16 * len(a) // size * size
    distances = np.empty(len(rows_a))
    for start in range(0, len(rows_a), capacity):
        count = min(capacity, len(rows_a) - start)
        pairs = np.zeros((2, capacity), np.int32)
        pairs[:, :count] = rows_a[start : start + count], rows_b[start : start + count]
        used = np.int32(math.ceil(count / size))
        by_chunk = np.asarray(_pair_program(pairs.reshape(2, -1, size), used, a, b))
        by_pair = by_chunk.reshape(capacity, -1)[:count]
        distances[start : start + count] = by_pair.sum(axis=1, dtype=np.float64)
    return distances


def _batch_rows(tile: Any) -> int:
    """A CPU wants a batch that stays in its cache, an accelerator one that keeps it busy."""
    values = 2**17 if jax.default_backend() == "cpu" else 2**25
    rows_that_fit = max(4, values // math.prod(tile.shape[1:]))
    power_of_two = 2 ** math.floor(math.log2(rows_that_fit))
    return min(len(tile), power_of_two)


def _sums(values: jax.Array) -> jax.Array:
    if values.dtype == jnp.int32:
        return values.sum(axis=-1, dtype=jnp.int32)
    # A CPU adds floats one by one, but vectorises a product with ones.
    return jnp.dot(values, jnp.ones(values.shape[-1], values.dtype), precision="highest")


def _products(a: Side, b: Side) -> jax.Array:
    def of_chunk(chunk: Any) -> jax.Array:
        # XLA folds a bare transpose into the product, which is then up to 8x slower on CPU.
        columns = jnp.where(jnp.isfinite(b.norms), b.tile[:, chunk].T, 0)
        kind = accumulator(a.tile)
        rows = a.tile[:, chunk]
        product = jnp.dot(rows, columns, precision="highest", preferred_element_type=kind)
        return product.astype(jnp.float32)

    num_chunks = a.tile.shape[1]
    if num_chunks == 1:
        return of_chunk(0)
    # A real loop holds the copies of one chunk at a time.
    zeros = jnp.zeros((len(a.tile), len(b.tile)), jnp.float32)
    return lax.fori_loop(0, num_chunks, lambda chunk, total: total + of_chunk(chunk), zeros)
