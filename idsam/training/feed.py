"""The training examples, as the waves that the steps take."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from idsam.data import batches
from idsam.data.splits import stratified_split
from idsam.rules.protocol import HoldOut
from idsam.training.devices import Placement


class Opening(NamedTuple):
    """The first steps of a run whose rule holds examples out."""

    steps: int
    held_out: batches.Examples
    rest: batches.Examples


@dataclass(frozen=True)
class Feed:
    examples: batches.Examples
    placement: Placement
    seed: int
    random_crop: bool
    device_bytes: int  # A set of up to this size lives on the device.
    opening: Opening | None = None

    def waves(self, start: int, stop: int) -> Iterator[batches.Batch]:
        """The input for the steps after `start`, up to `stop`."""
        if self.opening and start < self.opening.steps:
            yield from self._waves_of(self.opening.rest, start, min(stop, self.opening.steps))
            start = self.opening.steps
        yield from self._waves_of(self.examples, start, stop)

    def _waves_of(
        self, examples: batches.Examples, start: int, stop: int
    ) -> Iterator[batches.Batch]:
        per_step, wave_size = self.placement.num_waves, self.placement.wave_size
        order = batches.Order(len(examples), per_step * wave_size, wave_size, self.seed)
        pieces, sharding = range(start * per_step, stop * per_step), self.placement.by_example
        if self.random_crop or examples.num_bytes > self.device_bytes:
            return batches.streamed_pieces(
                examples, order, pieces, sharding, random_crop=self.random_crop
            )
        return batches.resident_pieces(examples, order, pieces, sharding)


def plan_opening(
    wanted: HoldOut, examples: batches.Examples, batch_size: int, total_steps: int, seed: int
) -> Opening | None:
    """A whole batch must remain, so the smallest sets can spare nothing."""
    share = round(wanted.share_of_examples * len(examples))
    count = min(share, wanted.max_examples, len(examples) - batch_size)
    if count < 1:
        return None
    held_out, rest = map(examples.subset, stratified_split(examples.labels, count, [seed, 5]))
    return Opening(math.ceil(wanted.share_of_steps * total_steps), held_out, rest)
