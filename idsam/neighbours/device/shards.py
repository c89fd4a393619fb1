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
from idsam.neighbours.device.points import Points
from idsam.neighbours.device.screen import Frame, Screen, Shard, rounded

USABLE_SHARE = 0.6  # Of a device's free memory. The rest is for what the compiler adds.
_WORKING_SHARE = 1 / 8  # Of that, for two tiles to meet. Small shards would mean many uploads.
_UNKNOWN_CARD_BYTES = 2**31  # For a device without statistics. Small cards have twice this.
_MAX_TILE_ROWS = 16_384
_SPARE = 8  # Candidates beyond k, at least. They show that no close call has been left out.
_PIECE_BYTES = 2**23  # Uploaded at once, so that the device converts one piece as the next arrives.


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
        return rounded_up(self.k + max(_SPARE, self.k // 2), ring.AT_ONCE)


@dataclass(frozen=True)
class ShardPlan:
    """The (tiles, rows) of one shard, on each device."""

    queries: tuple[int, int]
    database: tuple[int, int]


def free_bytes(devices: list[jax.Device], host_bytes: int) -> int:
    """What a search may try to take on each device."""
    if devices[0].platform == "cpu":  # It has no memory of its own.
        return host_bytes // len(devices)
    stats = [device.memory_stats() or {} for device in devices]
    if not all("bytes_limit" in each for each in stats):
        return _UNKNOWN_CARD_BYTES
    return int(USABLE_SHARE * min(each["bytes_limit"] - each["bytes_in_use"] for each in stats))


def plan_shards(
    shapes: Shapes,
    num_devices: int,
    device_bytes: int,
    host_bytes: int,
    max_rows: int | None = None,
) -> ShardPlan | None:
    """The largest tiles that leave most of a device to the shards, or None if none do."""
    kept_bytes = 16 * shapes.num_candidates  # For each query.

    def working(rows: int) -> int:
        # The products and their sums over the chunks, copies of two tiles, and the selection.
        selection = 3 * ring.GROUP * kept_bytes + 3 * 4096
        return 16 * rows * rows + 4 * rows * shapes.row_bytes + rows * selection

    def fits(rows: int) -> bool:
        on_host = 2 * num_devices * rows * shapes.row_bytes
        has_room = working(rows) <= _WORKING_SHARE * device_bytes and on_host <= host_bytes
        return has_room and rows == round_size(rows)

    def tiles_for(num_points: int) -> int:
        return math.ceil(round_size(num_points) / (num_devices * rows))

    largest = rounded_up(min(max_rows or _MAX_TILE_ROWS, _MAX_TILE_ROWS), ring.GROUP)
    if not (rows := next(filter(fits, range(largest, 0, -ring.GROUP)), 0)):
        return None
    most = round_size(max(shapes.num_queries, shapes.database_size))
    # Even tiles waste no work on padding, and matrix units want round sizes.
    rows = min(rows, rounded_up(math.ceil(most / (num_devices * tiles_for(most))), 128))
    room = (device_bytes - working(rows)) // (rows * (shapes.row_bytes + 2 * kept_bytes))
    query_tiles, database_tiles = tiles_for(shapes.num_queries), tiles_for(shapes.database_size)
    # In a ring, a device also holds the shard that is leaving and the one that is arriving.
    copies = 3 if num_devices > 1 else 1
    if (0 if shapes.is_one_set else query_tiles) + copies * database_tiles > room:
        query_tiles, database_tiles = _streamed_tiles(query_tiles, database_tiles, room, copies)
    return ShardPlan((query_tiles, rows), (database_tiles, rows))


def round_size(count: int) -> int:
    """The next of eight sizes to each doubling, so that similar searches share a program."""
    return rounded_up(count, 2 ** max(0, count.bit_length() - 4))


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


def upload(
    points: Points, ids: np.ndarray, shape: tuple[int, int], screen: Screen, mesh: Mesh
) -> Shard:
    """A shard of (tiles, rows) on each device. Consecutive points travel together, in pieces."""
    size, shard = piece_rows(points, shape[1]), None
    for start in range(0, len(ids), mesh.size * size):
        piece = piece_of(points, ids[start : start + mesh.size * size], screen, (mesh.size, size))
        piece = jax.block_until_ready(jax.device_put(piece, by_tile(mesh)))
        if shard is None:
            shard = blank_shard(mesh, shape, screen.dtype, screen.measures, piece, screen.frame)
        place = np.array(divmod(start // mesh.size, shape[1]), np.int32)
        shard = with_piece(mesh, shard, piece, screen.frame, place)
    assert shard is not None
    return shard


def piece_rows(points: Points, rows: int) -> int:
    row_bytes = points.num_features * points.space.stored_dtype.itemsize
    while rows % 2 == 0 and rows * row_bytes > _PIECE_BYTES:
        rows //= 2
    return rows


def piece_of(points: Points, ids: np.ndarray, screen: Screen, shape: tuple[int, int]) -> Shard:
    def padded(array: np.ndarray, fill: int = 0) -> np.ndarray:
        if missing := math.prod(shape) - len(array):
            array = np.concatenate([array, np.full((missing, *array.shape[1:]), fill, array.dtype)])
        return array.reshape(*shape, *array.shape[1:])

    members, wide = points.members[ids], screen.frame.centre.dtype
    rows = points.space.stored(members) if screen.converts else points.encoded(ids)
    factors = points.space.factors(members) if screen.converts else np.ones(len(ids))
    return Shard(
        ids=padded(ids.astype(np.int32), ring.NO_POINT),
        tie_breaks=padded(points.tie_breaks(ids).astype(np.float32)),
        rows=padded(rows),
        factors=padded(factors.astype(wide)),
    )


@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def blank_shard(
    mesh: Mesh,
    shape: tuple[int, int],
    dtype: np.dtype,
    keeps_rows: bool,
    piece: Shard,
    frame: Frame,
) -> Shard:
    """All padding, with room for pieces like this one."""

    def blank(like: jax.Array) -> jax.Array:
        return jnp.zeros((mesh.size * shape[0], shape[1], *like.shape[2:]), like.dtype)

    shard = jax.tree.map(blank, rounded(piece, frame, dtype))
    shard = shard._replace(ids=shard.ids + ring.NO_POINT, rows=shard.rows if keeps_rows else None)
    return lax.with_sharding_constraint(shard, by_tile(mesh))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def with_piece(mesh: Mesh, shard: Shard, piece: Shard, frame: Frame, place: jax.Array) -> Shard:
    """Rounds a piece, and puts it at a (tile, row) of each device."""

    def on_one_device(shard: Shard, piece: Shard, frame: Frame, place: jax.Array) -> Shard:
        def put(whole: jax.Array, part: jax.Array) -> jax.Array:
            return lax.dynamic_update_slice(whole, part, jnp.pad(place, (0, whole.ndim - 2)))

        piece = rounded(piece, frame, shard.values.dtype)
        return jax.tree.map(put, shard, piece._replace(rows=None) if shard.rows is None else piece)

    split, whole = PartitionSpec(ring.AXIS), PartitionSpec()
    sharded = jax.shard_map(
        on_one_device, mesh=mesh, in_specs=(split, split, whole, whole), out_specs=split
    )
    return sharded(shard, piece, frame, place)
