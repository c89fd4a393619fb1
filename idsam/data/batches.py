"""Training batches. Their content depends on the seed and the position alone, so a run resumes."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from idsam.common.arrays import Rows, row_size, take
from idsam.data.images.pictures import Pictures


class Batch(NamedTuple):
    images: Any
    labels: Any


@dataclass(frozen=True)
class Examples:
    """Some rows of a source, with their class numbers."""

    source: Rows
    rows: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def num_bytes(self) -> int:
        return len(self) * row_size(self.source) * self.source.dtype.itemsize

    def subset(self, positions: np.ndarray) -> "Examples":
        return Examples(self.source, self.rows[positions], self.labels[positions])

    def read(self, positions: np.ndarray) -> Batch:
        return Batch(for_device(take(self.source, self.rows[positions])), self.labels[positions])


@dataclass(frozen=True)
class Order:
    """A new shuffle every epoch, less its last partial batch, cut into pieces of one size."""

    num_examples: int
    batch_size: int
    piece_size: int
    seed: int

    def positions(self, piece: int) -> np.ndarray:
        per_epoch = self.num_examples // self.batch_size * self.batch_size
        epoch, start = divmod(piece * self.piece_size, per_epoch)
        return _shuffle(self.num_examples, self.seed, epoch)[start : start + self.piece_size]


def for_device(images: np.ndarray) -> np.ndarray:
    return images if images.dtype == np.uint8 else images.astype(np.float32)


def place(tree: Any, sharding: NamedSharding) -> Any:
    """Put arrays that every process holds whole on the devices."""

    def put(value: Any) -> jax.Array:
        array = np.asarray(value)
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    return jax.tree.map(put, tree)


def resident_pieces(
    examples: Examples, order: Order, pieces: range, sharding: NamedSharding
) -> Iterator[Batch]:
    """Keep the examples on the devices, and send only positions."""
    everywhere = NamedSharding(sharding.mesh, PartitionSpec())
    resident = place(examples.read(np.arange(len(examples))), everywhere)
    for piece in pieces:
        yield _gather(resident, place(order.positions(piece), everywhere), sharding)


def streamed_pieces(
    examples: Examples, order: Order, pieces: range, sharding: NamedSharding, *, random_crop: bool
) -> Iterator[Batch]:
    """Read ahead through Grain. Each process reads only what its own devices take."""
    import grain

    slots = np.arange(order.piece_size)
    shards = sharding.addressable_devices_indices_map(slots.shape).values()
    local_slots = np.unique(np.concatenate([slots[shard] for shard in shards]))

    def read(piece: int) -> Batch:
        positions = order.positions(piece)[local_slots]
        if not random_crop:
            return examples.read(positions)
        assert isinstance(examples.source, Pictures)
        draws = (piece * order.piece_size + slot for slot in local_slots.tolist())
        crops = [
            examples.source.random_crop(row, np.random.default_rng([order.seed, 1, draw]))
            for row, draw in zip(examples.rows[positions].tolist(), draws, strict=True)
        ]
        return Batch(np.stack(crops), examples.labels[positions])

    dataset = grain.MapDataset.range(pieces.start, pieces.stop).map(read)
    options = grain.ReadOptions(num_threads=16, prefetch_buffer_size=16)
    for batch in dataset.to_iter_dataset(options):
        yield jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding, x), batch)


@functools.lru_cache(maxsize=4)
def _shuffle(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count).astype(np.int32)


@functools.partial(jax.jit, static_argnums=2)
def _gather(resident: Batch, positions: jax.Array, sharding: NamedSharding) -> Batch:
    batch = Batch(resident.images[positions], resident.labels[positions])
    return jax.lax.with_sharding_constraint(batch, sharding)
