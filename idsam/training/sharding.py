"""How a batch is laid over the devices, so that each of SAM's groups takes its own ascent."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jax.tree_util import Partial

from idsam.common.errors import InputError

log = logging.getLogger(__name__)


@jax.tree_util.register_static
@dataclass(frozen=True)
class BatchSharding:
    """A batch is cut into microbatches. Each has one group of examples for each row of the mesh.

    With fewer groups than devices, a row has several devices, and its group spans them.
    """

    mesh: Mesh
    group_size: int
    num_microbatches: int

    @property
    def platform(self) -> str:
        return self.mesh.devices.flat[0].platform

    @property
    def groups_per_microbatch(self) -> int:
        return self.mesh.shape["group"]

    @property
    def batch_shape(self) -> tuple[int, int]:
        """The number of microbatches, and the number of examples in each."""
        return self.num_microbatches, self.groups_per_microbatch * self.group_size

    @property
    def batch_size(self) -> int:
        return math.prod(self.batch_shape)

    @property
    def replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_example(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(("group", "span")))

    def by_group(self, *within: str) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec("group", *within))

    @property
    def by_microbatch(self) -> NamedSharding:
        """For a stack of microbatches, each of which is laid out `by_example`."""
        return NamedSharding(self.mesh, PartitionSpec(None, ("group", "span")))


def map_groups(sharding: BatchSharding, function: Partial, arguments: tuple[Any, ...]) -> Any:
    """`function` for each group of a microbatch. Its arguments and results are stacked by group."""

    def on_its_devices(function: Partial, arguments: tuple[Any, ...]) -> Any:
        result = function(*jax.tree.map(lambda value: value[0], arguments))
        return jax.tree.map(lambda value: value[None], result)

    return jax.shard_map(
        on_its_devices,
        mesh=sharding.mesh,
        # XLA partitions "span" itself, so a group's statistics and masks stay whole.
        axis_names={"group"},
        in_specs=(PartitionSpec(), PartitionSpec("group")),
        out_specs=PartitionSpec("group"),
        # With the check on, gradients of shared parameters are summed before the ascent.
        check_vma=False,
    )(function, arguments)


def group_size(batch_size: int, m: int) -> int:
    if batch_size > m and batch_size % m:
        raise InputError(
            f"batch_size={batch_size} is no multiple of sam.m={m}. Change one of them, for "
            f"example with --config.batch_size={batch_size // m * m}."
        )
    return min(batch_size, m)


def plan_sharding(
    batch_size: int, m: int, devices: Sequence[jax.Device] | None = None
) -> BatchSharding:
    devices = sorted(devices or jax.devices(), key=lambda device: device.process_index)
    size = group_size(batch_size, m)
    num_groups = batch_size // size
    # The most devices that the batch divides over, and then the most groups side by side.
    used = max(count for count in range(1, len(devices) + 1) if batch_size % count == 0)
    if used < len(devices):
        problem = f"batch_size={batch_size} does not divide over {len(devices)} devices"
        if jax.process_count() > 1:
            raise InputError(f"{problem}. Make it a multiple of {len(devices)}.")
        log.warning("%s, so only %d are used", problem, used)
    if devices[0].process_index != devices[-1].process_index:
        log.info("Training on %d devices of %d processes", used, jax.process_count())
    rows = math.gcd(num_groups, used)
    mesh = Mesh(np.array(devices[:used]).reshape(rows, -1), ("group", "span"))
    return BatchSharding(mesh, size, num_groups // rows)
