"""The accelerator's search: one compiled loop, in which the running top-k never leaves the device.

Each device holds a share of the queries and a share of the database. It searches its share,
hands it to the next device, and so searches them all.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from idsam.neighbours.rounding import accumulator, rounding_margin

AXIS = "devices"
NO_POINT = -1
# XLA's GPU kernel for a top-k takes at most 16 of at least 1,024. Any other sorts whole rows.
AT_ONCE, _SHORTEST_ROW = 16, 1024
GROUP = 16  # So many columns are represented by their minimum.
_FAR = np.float32(np.inf)


class Shard(NamedTuple):
    """Points on the devices. Every array starts with (tiles, rows), and is split by tile."""

    values: Any  # Each row is (chunks, width).
    norms: Any  # Squared, by chunk. Working them out in `top_k` makes XLA copy the whole shard.
    ids: Any  # NO_POINT for padding.
    tie_breaks: Any


class Candidates(NamedTuple):
    """For each query, the points with the lowest bounds, ascending."""

    bounds: Any  # Below the squared distance plus the tie-break, whatever the rounding.
    ids: Any
    residues: Any  # For int8, the exact squared distance modulo 2**32.


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def top_k(mesh: Mesh, best: Candidates, queries: Shard, database: Shard) -> Candidates:
    """`best`, after every query has met every point but itself."""
    onward = [(device, (device + 1) % mesh.size) for device in range(mesh.size)]

    def on_one_device(best: Candidates, asking: Shard, answering: Shard) -> Candidates:
        def take_turn(_: Any, carried: tuple[Candidates, Shard]) -> tuple[Candidates, Shard]:
            best, answering = carried
            return _scan_shard(best, asking, answering), lax.ppermute(answering, AXIS, onward)

        if mesh.size > 1:
            best, answering = lax.fori_loop(1, mesh.size, take_turn, (best, answering))
        return _scan_shard(best, asking, answering)

    split = PartitionSpec(AXIS)
    sharded = jax.shard_map(
        on_one_device, mesh=mesh, in_specs=split, out_specs=split, check_vma=False
    )
    return sharded(best, queries, database)


def _scan_shard(best: Candidates, asking: Shard, answering: Shard) -> Candidates:
    def for_one_tile(start: tuple[Candidates, Shard]) -> Candidates:
        best, a = start
        return lax.scan(lambda best, b: (_scan_tile_pair(best, a, b), None), best, answering)[0]

    return lax.map(for_one_tile, (best, asking))


def _scan_tile_pair(best: Candidates, a: Shard, b: Shard) -> Candidates:
    """`a` and `b` are one tile each."""
    count = best.bounds.shape[1]
    rounded, wrapped = _products(a.values, b.values)
    norms_a, norms_b = (tile.norms.astype(jnp.float32).sum(axis=1) for tile in (a, b))
    margin = rounding_margin(a.values.dtype, *a.values.shape[1:])

    def bounds_of(products: jax.Array, columns: Any) -> jax.Array:
        bounds = (norms_a[:, None] + norms_b[columns]) * (1 - margin) - 2 * products
        is_other = (b.ids[columns] != NO_POINT) & (b.ids[columns] != a.ids[:, None])
        return jnp.where(is_other, bounds + b.tie_breaks[columns], _FAR)

    columns = _promising_columns(bounds_of(rounded, slice(None)), count)
    residues = jnp.zeros(columns.shape, jnp.int32)
    if wrapped is not None:
        whole_a, whole_b = (tile.norms.sum(axis=1, dtype=jnp.int32) for tile in (a, b))
        residues = whole_a[:, None] + whole_b[columns] - 2 * _at(wrapped, columns)
    # Working these few bounds out again spares the whole matrix of them a trip through memory.
    offered = Candidates(bounds_of(_at(rounded, columns), columns), b.ids[columns], residues)
    both = jax.tree.map(lambda old, new: jnp.concatenate([old, new], axis=1), best, offered)
    bounds, places = _lowest(both.bounds, count)
    return Candidates(bounds, _at(both.ids, places), _at(both.residues, places))


def _products(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array | None]:
    """In float32, and for int8 also exactly, modulo 2**32."""

    def of_chunk(chunk: Any) -> tuple[jax.Array, jax.Array | None]:
        options: Any = {"precision": "highest", "preferred_element_type": accumulator(a)}
        product = jnp.einsum("aw,bw->ab", a[:, chunk], b[:, chunk], **options)
        return product.astype(jnp.float32), product if a.dtype == jnp.int8 else None

    def add_chunk(chunk: Any, total: Any) -> Any:
        return jax.tree.map(jnp.add, total, of_chunk(chunk))

    return of_chunk(0) if a.shape[1] == 1 else lax.fori_loop(1, a.shape[1], add_chunk, of_chunk(0))


def _promising_columns(bounds: jax.Array, count: int) -> jax.Array:
    """Columns that hold each row's `count` lowest bounds: those of its `count` best groups."""
    num_rows, num_groups = len(bounds), bounds.shape[1] // GROUP
    if num_groups <= count:
        return lax.broadcasted_iota(jnp.int32, bounds.shape, 1)
    minima = bounds.reshape(num_rows, num_groups, GROUP).min(axis=2)
    # An infinite group could be chosen twice.
    _, groups = _lowest(jnp.minimum(minima, jnp.finfo(jnp.float32).max), count)
    members = groups[..., None] * GROUP + jnp.arange(GROUP, dtype=jnp.int32)
    return members.reshape(num_rows, -1)


def _lowest(values: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """Each row's `count` lowest values and their places. The place of an infinity means nothing."""
    num_rows, length = values.shape
    padding = [(0, 0), (0, max(0, _SHORTEST_ROW - length))]

    def take_some(negated: jax.Array, _: None) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        highest, places = lax.top_k(negated, AT_ONCE)
        rest = jnp.put_along_axis(negated, places, -_FAR, axis=1, inplace=False)
        return rest, (-highest, jnp.minimum(places, length - 1))

    negated = jnp.pad(-values, padding, constant_values=-_FAR)
    _, rounds = lax.scan(take_some, negated, length=math.ceil(count / AT_ONCE))
    lowest, places = (each.swapaxes(0, 1).reshape(num_rows, -1) for each in rounds)
    return lowest[:, :count], places[:, :count]


def _at(values: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.take_along_axis(values, columns, axis=1, mode="promise_in_bounds")
