"""How the points get onto the accelerators: once if they fit, and otherwise shard by shard."""

import functools
import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from idsam.common.sizes import rounded_up
from idsam.neighbours.device import ring
from idsam.neighbours.points import Points
from idsam.neighbours.rounding import accumulator

USABLE_SHARE = 0.6  # Of a device's free memory. The rest is for what the compiler adds.
_WORKING_SHARE = 1 / 8  # Of that, for two tiles to meet. Small shards would mean many uploads.
_MAX_TILE_ROWS = 16_384
_SPARE = 8  # Candidates beyond k, at least. They show that no close call has been left out.


@dataclass(frozen=True)
class Shapes:
    """The sizes of a search that decide its memory."""

    num_queries: int
    database_size: int
    row_bytes: int
    k: int
    is_one_set: bool  # The queries are the whole database, so one shard can serve as both.

    @property
    def num_candidates(self) -> int:
        return rounded_up(self.k + _SPARE, ring.AT_ONCE)


@dataclass(frozen=True)
class ShardPlan:
    tile_rows: int
    query_tiles: int  # In one shard, on each device.
    database_tiles: int


def free_bytes(devices: list[jax.Device]) -> int | None:
    """What a search may take on each device. A CPU has no memory of its own."""
    stats = [device.memory_stats() or {} for device in devices]
    if not all("bytes_limit" in each for each in stats):
        return None
    return int(USABLE_SHARE * min(each["bytes_limit"] - each["bytes_in_use"] for each in stats))


def plan_shards(
    shapes: Shapes,
    num_devices: int,
    device_bytes: int,
    host_bytes: int,
    max_rows: int | None = None,
) -> ShardPlan | None:
    """The largest tiles that leave most of a device to the shards, or None if none do."""
    kept_bytes = 12 * shapes.num_candidates  # For each query.

    def working(rows: int) -> int:
        # The products and their sums over the chunks, copies of two tiles, and the selection.
        selection = 3 * ring.GROUP * kept_bytes + 3 * 4096
        return 16 * rows * rows + 4 * rows * shapes.row_bytes + rows * selection

    def fits(rows: int) -> bool:
        on_host = 2 * num_devices * rows * shapes.row_bytes
        return working(rows) <= _WORKING_SHARE * device_bytes and on_host <= host_bytes

    def tiles_for(num_points: int) -> int:
        return math.ceil(num_points / (num_devices * rows))

    largest = rounded_up(min(max_rows or _MAX_TILE_ROWS, _MAX_TILE_ROWS), ring.GROUP)
    if not (rows := next(filter(fits, range(largest, 0, -ring.GROUP)), 0)):
        return None
    most = max(shapes.num_queries, shapes.database_size)
    # Even tiles waste no work on padding, and matrix units want round sizes.
    rows = min(rows, rounded_up(math.ceil(most / (num_devices * tiles_for(most))), 128))
    room = (device_bytes - working(rows)) // (rows * (shapes.row_bytes + 2 * kept_bytes))
    query_tiles, database_tiles = tiles_for(shapes.num_queries), tiles_for(shapes.database_size)
    # In a ring, a device also holds the shard that is leaving and the one that is arriving.
    copies = 3 if num_devices > 1 else 1
    if (0 if shapes.is_one_set else query_tiles) + copies * database_tiles <= room:
        return ShardPlan(rows, query_tiles, database_tiles)
    return ShardPlan(rows, *_streamed_tiles(query_tiles, database_tiles, room, copies))


def _streamed_tiles(queries: int, database: int, room: int, copies: int) -> tuple[int, int]:
    """The tiles in a shard of queries and in one of the database, if `room` cannot hold all."""
    copies += 2  # The next shard is uploaded meanwhile: its pieces, and the whole.
    # The database is uploaded again for each shard of queries, so those get most of the room.
    database = max(1, min(database, room // 4 // copies))
    room_for_queries = max(1, room - copies * database)
    num_shards = math.ceil(queries / room_for_queries)
    return math.ceil(queries / num_shards), database


def by_tile(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec(ring.AXIS))


def upload(points: Points, ids: np.ndarray, num_tiles: int, rows: int, mesh: Mesh) -> ring.Shard:
    """A shard of `num_tiles` on each device. The host holds one tile for each device at a time."""
    sharding, shape = by_tile(mesh), (mesh.size * num_tiles, rows)
    slots = np.full(math.prod(shape), ring.NO_POINT, np.int32)
    slots[: len(ids)] = ids
    tie_breaks = points.tie_breaks(slots).astype(np.float32)
    values = jnp.zeros((*shape, *points.chunk_shape), points.encoding.dtype, device=sharding)
    norms = jnp.zeros(values.shape[:-1], accumulator(values), device=sharding)
    small = jax.device_put((slots.reshape(shape), tie_breaks.reshape(shape)), sharding)
    shard = ring.Shard(values, norms, *small)
    for tile, by_device in enumerate(slots.reshape(mesh.size, num_tiles, rows).swapaxes(0, 1)):
        # The padding comes last here too.
        piece = points.tile(by_device[by_device != ring.NO_POINT], by_device.size)
        arrived = jax.device_put(piece.reshape(mesh.size, rows, *points.chunk_shape), sharding)
        shard = _with_tile(mesh, shard, jax.block_until_ready(arrived), np.int32(tile))
    return shard


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _with_tile(mesh: Mesh, shard: ring.Shard, piece: jax.Array, tile: jax.Array) -> ring.Shard:
    def put(shard: ring.Shard, piece: jax.Array, tile: jax.Array) -> ring.Shard:
        wide = accumulator(piece)
        norms = jnp.square(piece.astype(wide)).sum(axis=-1, dtype=wide)
        return shard._replace(
            values=lax.dynamic_update_slice_in_dim(shard.values, piece, tile, axis=0),
            norms=lax.dynamic_update_slice_in_dim(shard.norms, norms, tile, axis=0),
        )

    split = PartitionSpec(ring.AXIS)
    sharded = jax.shard_map(
        put, mesh=mesh, in_specs=(split, split, PartitionSpec()), out_specs=split
    )
    return sharded(shard, piece, tile)
