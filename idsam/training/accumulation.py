"""Gradient accumulation: a mean over a batch's groups, in the memory of one microbatch."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.tree_util import Partial

from idsam.common.cpu_tuning import THREADED_CONVOLUTIONS, tuned_jit
from idsam.data.batches import Batch
from idsam.models.variables import count_parameters, variable_shapes
from idsam.training.pipeline import Microbatches
from idsam.training.sharding import BatchSharding, map_groups

_MAX_GRADIENT_BYTES = 2**24  # Of the microbatches that are taken at once.


class AccumulationPlan(NamedTuple):
    """It changes a step's time, and at most the order of its sums."""

    on_host: bool = False  # Python loops over the microbatches, so the step is not one program.
    at_once: int = 1  # Microbatches under one `vmap`. Their first pass is then one batch.


def plan_accumulation(
    model: nn.Module, example_shape: tuple[int, ...], sharding: BatchSharding
) -> AccumulationPlan:
    if len(example_shape) > 1:
        # A CPU runs a convolution many times slower inside `scan`. And after the ascent each
        # group has weights of its own, so `vmap` would need grouped convolutions.
        return AccumulationPlan(on_host=sharding.mesh.devices.flat[0].platform == "cpu")
    gradient_bytes = 4 * count_parameters(variable_shapes(model, example_shape))
    count = sharding.num_microbatches
    most = min(count, max(1, _MAX_GRADIENT_BYTES // gradient_bytes))
    return AccumulationPlan(at_once=max(n for n in range(1, most + 1) if count % n == 0))


def accumulate(
    function: Partial, batch: Microbatches, sharding: BatchSharding, plan: AccumulationPlan
) -> Any:
    """The mean of `function(examples, group)` over the batch's groups."""
    if plan.on_host:
        total = _sum_on_host(function, batch, sharding)
    else:
        total = _sum_in_scan(function, batch, sharding, plan.at_once)
    return _mean_over_groups(total, sharding)


def _sum_on_host(function: Partial, batch: Microbatches, sharding: BatchSharding) -> Any:
    parts = (
        _map_groups_on_cpu(function, _take(batch, number, sharding), number, sharding)
        for number in np.arange(sharding.num_microbatches, dtype=np.int32)
    )
    return functools.reduce(_add, parts)


def _sum_in_scan(
    function: Partial, batch: Microbatches, sharding: BatchSharding, at_once: int
) -> Any:
    @jax.jit  # It is needed for its shapes and for the loop, and is then traced only once.
    def one(number: jax.Array) -> Any:
        return map_groups(function, _take(batch, number, sharding), number, sharding)

    def several(numbers: jax.Array) -> Any:
        if at_once == 1:
            return one(numbers[0])
        return jax.tree.map(lambda value: value.sum(axis=0), jax.vmap(one)(numbers))

    def add_several(total: Any, numbers: jax.Array) -> tuple[Any, None]:
        return _add(total, several(numbers)), None

    turns = jnp.arange(sharding.num_microbatches, dtype=jnp.int32).reshape(-1, at_once)
    if len(turns) == 1:
        return several(turns[0])
    zeros = optax.tree.zeros_like(jax.eval_shape(several, turns[0]))
    total, _ = jax.lax.scan(add_several, zeros, turns)
    return total


_map_groups_on_cpu = tuned_jit(map_groups, THREADED_CONVOLUTIONS)


@jax.jit
def _take(batch: Microbatches, number: Any, sharding: BatchSharding) -> Batch:
    """A program of its own, so that the gradient's does not depend on the data set's size."""
    return jax.lax.with_sharding_constraint(batch.take(number), sharding.by_example)


@functools.partial(jax.jit, donate_argnames="total")
def _add(total: Any, part: Any) -> Any:
    return optax.tree.add(total, part)


@jax.jit
def _mean_over_groups(total: Any, sharding: BatchSharding) -> Any:
    mean = jax.tree.map(lambda value: value.mean(axis=0) / sharding.num_microbatches, total)
    return jax.lax.with_sharding_constraint(mean, sharding.replicated)
