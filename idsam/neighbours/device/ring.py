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

from idsam.neighbours.device import screen
from idsam.neighbours.device.screen import Shard

AXIS = "devices"
NO_POINT = -1
# XLA's GPU kernel for a top-k takes at most 16 of at least 1,024. Any other sorts whole rows.
AT_ONCE, _SHORTEST_ROW = 16, 1024
GROUP = 16  # So many columns are represented by their minimum.
_FAR = np.float32(np.inf)


class Candidates(NamedTuple):
    """For each query, the points with the lowest bounds, ascending."""

    bounds: Any  # Below the squared distance plus the tie-break, whatever the rounding.
    ids: Any
    squared: Any  # The exact distances: modulo 2**32 for int8, else in float64, or None.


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


def no_candidates(queries: Shard, count: int, **options: Any) -> Candidates:
    def blank(fill: np.number) -> jax.Array:
        return jnp.full((*queries.ids.shape, count), fill, **options)

    squared = blank(np.int32(0)) if queries.values.dtype == jnp.int8 else None
    squared = squared if queries.rows is None else blank(np.float64(0))
    return Candidates(blank(_FAR), blank(np.int32(0)), squared)


def _scan_shard(best: Candidates, asking: Shard, answering: Shard) -> Candidates:
    places = jnp.arange(answering.ids.size, dtype=jnp.int32).reshape(answering.ids.shape)
    flat = jax.tree.map(lambda array: array.reshape(-1, *array.shape[2:]), answering)

    def for_one_tile(start: tuple[Candidates, Shard]) -> Candidates:
        best, a = start
        found = no_candidates(a._replace(rows=None), best.ids.shape[1])
        found, _ = lax.scan(
            lambda found, b: (_merged(found, _offers(a, *b, found.ids.shape[1])), None),
            found,
            (answering, places),
        )
        squared = found.squared if a.rows is None else _squared_distances(a, flat, found.ids)
        return _merged(best, Candidates(found.bounds, flat.ids[found.ids], squared))

    return lax.map(for_one_tile, (best, asking))


def _offers(a: Shard, b: Shard, places: jax.Array, count: int) -> Candidates:
    """Some points of tile `b`, by their `places`: among them, each row of `a` has its best."""
    products, wrapped = screen.products(a.values, b.values)

    def bounds_of(products: jax.Array, columns: Any) -> jax.Array:
        is_other = (b.ids[columns] != NO_POINT) & (b.ids[columns] != a.ids[:, None])
        return jnp.where(is_other, screen.lower_bounds(a, b, products, columns), _FAR)

    columns = _promising_columns(bounds_of(products, slice(None)), count)
    squared = None
    if wrapped is not None:
        whole_a, whole_b = (tile.norms.sum(axis=1, dtype=jnp.int32) for tile in (a, b))
        squared = whole_a[:, None] + whole_b[columns] - 2 * _at(wrapped, columns)
    # Working these few bounds out again spares the whole matrix of them a trip through memory.
    return Candidates(bounds_of(_at(products, columns), columns), places[columns], squared)


def _merged(best: Candidates, offered: Candidates) -> Candidates:
    both = jax.tree.map(lambda old, new: jnp.concatenate([old, new], axis=1), best, offered)
    bounds, columns = _lowest(both.bounds, best.bounds.shape[1])
    return jax.tree.map(lambda each: _at(each, columns), both)._replace(bounds=bounds)


def _squared_distances(a: Shard, flat: Shard, places: jax.Array) -> jax.Array:
    """From differences in float64, for one candidate of each row at a time."""

    def to_one_each(places: jax.Array) -> jax.Array:
        others = flat.rows[places] * flat.factors[places, None]
        return jnp.square(a.rows * a.factors[:, None] - others).sum(axis=1)

    return lax.map(to_one_each, places.T).T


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
