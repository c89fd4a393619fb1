"""The training examples, as the waves that the steps take."""

from collections.abc import Iterator
from dataclasses import dataclass

from idsam.data import batches
from idsam.training.devices import Placement


@dataclass(frozen=True)
class Feed:
    examples: batches.Examples
    placement: Placement
    seed: int
    random_crop: bool
    device_bytes: int  # A set of up to this size lives on the device.

    def waves(self, start: int, stop: int) -> Iterator[batches.Batch]:
        """The input for the steps after `start`, up to `stop`."""
        per_step, wave_size = self.placement.num_waves, self.placement.wave_size
        order = batches.Order(len(self.examples), per_step * wave_size, wave_size, self.seed)
        pieces, sharding = range(start * per_step, stop * per_step), self.placement.by_example
        if self.random_crop or self.examples.num_bytes > self.device_bytes:
            return batches.streamed_pieces(
                self.examples, order, pieces, sharding, random_crop=self.random_crop
            )
        return batches.resident_pieces(self.examples, order, pieces, sharding)
