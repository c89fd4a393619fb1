"""The search's device programs. Each local device takes a share of every call.

A tile is an array of (rows, chunks, width): its features are cut into chunks so that no sum
overflows int32, and so that float32 rounding grows with the width alone.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

MAX_WIDTH = 32_768  # 255**2 * MAX_WIDTH < 2**31
# Twice float32's unit roundoff, since matrix units may truncate where a CPU rounds.
ROUNDOFF = 2.0**-23
# Covers whatever underflows, in a world where every value lies within [-1, 1].
UNDERFLOW = 2.0**-90
NO_LIMIT = float(np.finfo(np.float32).max)


class Side(NamedTuple):
    """One of the two tiles being compared."""

    tile: Any
    count: Any  # The rows after these are padding.
    limits: Any  # A row wants no point whose squared distance is above its limit.
    handicaps: Any  # What each row adds to its squared distance from the row that asks.


def chunk_shape(num_features: int) -> tuple[int, int]:
    chunks = math.ceil(num_features / MAX_WIDTH)
    return chunks, math.ceil(num_features / chunks)


def rounding_margin(tile: Any) -> float:
    """Bounds the error of |x|^2 + |y|^2 - 2 x.y as a share of |x|^2 + |y|^2.

    A sum of w products errs by at most w roundoffs of |x||y|, once in the product and once in the
    norms. Integer sums are exact. The 16 covers the conversion to float32 and the last few steps.
    """
    _, chunks, width = tile.shape
    rounded_terms = 0 if tile.dtype == np.int8 else width
    return 2 * (rounded_terms + chunks + 16) * ROUNDOFF


def screen(start: Any, a: Side, b: Side, margin: Any, *, share: int, seed_rank: int) -> jax.Array:
    """Mark the pairs that may lie within either point's limit, for a share of the rows of `a`.

    With `seed_rank`, a row's limit is first lowered to the distance of that rank within `b`.
    """
    rows = lax.dynamic_slice_in_dim(a.tile, start, share)
    limits = lax.dynamic_slice_in_dim(a.limits, start, share)
    handicaps = lax.dynamic_slice_in_dim(a.handicaps, start, share)
    norms = _norms(rows, a.count - start)[:, None] + _norms(b.tile, b.count)
    products = _products(rows, b.tile, b.count)
    if 0 < seed_rank <= len(b.tile):
        upper = norms * (1 + margin) - 2 * products + b.handicaps
        # A slice in place of this minimum would make XLA sort whole rows.
        ranked = -lax.top_k(-upper, seed_rank)[0].min(axis=1)
        limits = jnp.minimum(limits, ranked + UNDERFLOW)
    wanted_up_to = jnp.maximum(limits[:, None] - b.handicaps, b.limits - handicaps[:, None])
    return norms * (1 - margin) - 2 * products <= wanted_up_to


def pair_distances(pairs: Any, num_batches: Any, a: Any, b: Any) -> jax.Array:
    """Squared distances from differences, by chunk, for the first batches of (2, batches, size)."""

    def add_batch(batch: jax.Array, distances: jax.Array) -> jax.Array:
        left, right = a[pairs[0, batch]], b[pairs[1, batch]]
        return distances.at[batch].set(_sum_of_squares(_widen(left) - _widen(right)))

    distances = jnp.zeros((*pairs.shape[1:], a.shape[1]), _accumulator(a))
    return lax.fori_loop(0, num_batches, add_batch, distances)


def candidate_pairs(
    a: Side, b: Side, margin: float, seed_rank: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The row in `a` and the row in `b` of every pair that `screen` marks."""
    share = len(a.tile) // jax.local_device_count()
    starts = np.arange(0, len(a.tile), share, dtype=np.int32)
    marks = _on_devices(screen, share=share, seed_rank=seed_rank)(starts, a, b, np.float32(margin))
    return np.divmod(np.flatnonzero(np.asarray(marks)), len(b.tile))


def squared_distances(a: Any, b: Any, rows_a: np.ndarray, rows_b: np.ndarray) -> np.ndarray:
    """Squared distances between paired rows of two tiles, as float64. Exact for int8."""
    devices = jax.local_device_count()
    size = _batch_rows(a)
    batches = max(1, 16 * len(a) // (size * devices))
    capacity = batches * devices * size
    distances = np.empty(len(rows_a))
    for start in range(0, len(rows_a), capacity):
        count = min(capacity, len(rows_a) - start)
        pairs = np.zeros((2, capacity), np.int32)
        pairs[:, :count] = rows_a[start : start + count], rows_b[start : start + count]
        # Batch after batch is dealt out to the devices, so that all of them stop together.
        dealt = pairs.reshape(2, batches, devices, size).transpose(2, 0, 1, 3)
        used = np.int32(math.ceil(count / (devices * size)))
        by_device = np.asarray(_on_devices(pair_distances)(dealt, used, a, b))
        by_pair = by_device.swapaxes(0, 1).reshape(capacity, -1)[:count]
        distances[start : start + count] = by_pair.sum(axis=1, dtype=np.float64)
    return distances


@functools.cache
def _on_devices(kernel: Callable[..., jax.Array], **static: int) -> Callable[..., jax.Array]:
    """A kernel whose first argument is split over the local devices."""
    bound = functools.partial(kernel, **static)
    return jax.pmap(bound, in_axes=(0, None, None, None), devices=jax.local_devices())


def _batch_rows(tile: Any) -> int:
    """A CPU wants a batch that stays in its cache, an accelerator one that keeps it busy."""
    values = 2**19 if jax.default_backend() == "cpu" else 2**25
    rows_that_fit = max(4, values // math.prod(tile.shape[1:]))
    power_of_two = 2 ** math.floor(math.log2(rows_that_fit))
    return min(len(tile), power_of_two)


def _accumulator(values: jax.Array) -> Any:
    return jnp.int32 if jnp.issubdtype(values.dtype, jnp.integer) else jnp.float32


def _widen(values: jax.Array) -> jax.Array:
    return values.astype(_accumulator(values))


def _sum_of_squares(values: jax.Array) -> jax.Array:
    # On CPU, a product with ones is about twice as fast as a sum.
    return jnp.dot(values * values, jnp.ones(values.shape[-1], values.dtype), precision="highest")


def _norms(tile: jax.Array, count: jax.Array) -> jax.Array:
    """Squared norms, infinite for padding so that it is near nothing."""
    # In batches, because a whole tile widened to 32 bits can be four times the memory it had.
    by_chunk = lax.map(lambda row: _sum_of_squares(_widen(row)), tile, batch_size=_batch_rows(tile))
    norms = by_chunk.astype(jnp.float32).sum(axis=1)
    return jnp.where(jnp.arange(len(tile)) < count, norms, np.float32(np.inf))


def _products(a: jax.Array, b: jax.Array, count: jax.Array) -> jax.Array:
    def of_chunk(chunk: Any) -> jax.Array:
        columns = b[:, chunk].T
        if b.dtype == jnp.int8:
            # XLA folds a bare transpose into the product, which is then 8x slower on CPU.
            columns = jnp.where(jnp.arange(len(b)) < count, columns, 0)
        kind = _accumulator(a)
        product = jnp.dot(a[:, chunk], columns, precision="highest", preferred_element_type=kind)
        return product.astype(jnp.float32)

    if a.shape[1] == 1:
        return of_chunk(0)
    # A real loop holds the copies of one chunk at a time.
    zeros = jnp.zeros((len(a), len(b)), jnp.float32)
    return lax.fori_loop(0, a.shape[1], lambda chunk, total: total + of_chunk(chunk), zeros)
