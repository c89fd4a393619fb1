"""Small runs at the same time: how many share a program, and how many programs run at once."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import psutil

from idsam.models.variables import variable_shapes
from idsam.training.dispatch import is_small
from idsam.training.pipeline import InputPipeline, Microbatches
from idsam.training.state import Trainer

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_RUNS = 32
# What the runs of one program may touch in a step. A CPU slows down once that leaves its cache.
_STEP_BYTES = {"cpu": 2**22}
_ACCELERATOR_STEP_BYTES = 2**29
_THREADS_PER_CORE = 2  # A thread waits for Python, and for XLA's own threads, half of the time.


def goes_with_others(trainer: Trainer, pipeline: InputPipeline) -> bool:
    """A larger net fills the processor alone."""
    return jax.process_count() == 1 and is_small(trainer, pipeline)


def cohorts_of(runs: Sequence[Item], trainer: Trainer, pipeline: InputPipeline) -> list[list[Item]]:
    """Runs that could all share a program, in even parts of the size that is fastest."""
    budget = _STEP_BYTES.get(trainer.sharding.platform, _ACCELERATOR_STEP_BYTES)
    most = 1
    if len(runs) > 1 and goes_with_others(trainer, pipeline):
        most = min(max(1, budget // step_bytes(trainer, pipeline.example_shape)), MAX_RUNS)
    parts = np.array_split(np.arange(len(runs)), math.ceil(len(runs) / most))
    return [[runs[position] for position in part] for part in parts]


@functools.cache
def step_bytes(trainer: Trainer, example_shape: tuple[int, ...]) -> int:
    """About the memory of one run's step: its state, its gradients and its activations."""

    def kept_for_the_gradient(variables: Any) -> Any:
        inputs = jnp.zeros((trainer.sharding.group_size, *example_shape))
        rngs = dict.fromkeys(["dropout", "descent"], jax.random.key(0))
        apply = functools.partial(trainer.model.apply, rngs=rngs, mutable=["batch_stats"])
        return jax.vjp(lambda at: apply(at, inputs, train=True, keep_prob=0.5), variables)[1]

    variables = variable_shapes(trainer.model, example_shape)
    weights, activations = map(
        _bytes, (variables, jax.eval_shape(kept_for_the_gradient, variables))
    )
    return 3 * weights + trainer.accumulation.at_once * (2 * weights + activations)


def programs_at_once() -> int:
    """An accelerator takes one program at a time, and several devices would wait for each other."""
    if jax.default_backend() != "cpu" or jax.device_count() > 1:
        return 1
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return _THREADS_PER_CORE * cores if cores > 1 else 1


def map_cohorts(
    function: Callable[[Item], Result], cohorts: Sequence[Item], stop_request: threading.Event
) -> list[Result]:
    """Each in a thread, where that is faster. One that fails asks the others to stop."""
    threads = min(len(cohorts), programs_at_once())
    if threads == 1:
        return list(map(function, cohorts))

    def guarded(cohort: Item) -> Result:
        try:
            return function(cohort)
        except Exception:
            stop_request.set()
            raise

    with ThreadPoolExecutor(threads) as pool:
        futures = [pool.submit(guarded, cohort) for cohort in cohorts]
        try:
            errors = [future.exception() for future in futures]
        except BaseException:  # A Ctrl-C that no handler took.
            stop_request.set()
            raise
    for error in errors:  # The cause, before the interruptions that it led to.
        if isinstance(error, Exception):
            raise error
    return [future.result() for future in futures]


def stacked_batches(
    pipelines: Sequence[InputPipeline], start: int, stop: int
) -> Iterator[Microbatches]:
    """Each run's positions in one data set, which holds all the runs' examples."""
    if len(pipelines) == 1:
        return pipelines[0].batches(start, stop)
    parts = [pipeline.resident() for pipeline in pipelines]
    if all(part is parts[0] for part in parts):
        resident, offsets = parts[0], np.zeros(len(parts), np.int32)
    else:
        resident = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *parts)
        offsets = np.cumsum([0] + [len(part.labels) for part in parts[:-1]], dtype=np.int32)
    by_step = zip(*(pipeline.positions(start, stop) for pipeline in pipelines), strict=True)
    return (Microbatches(resident, np.array(each) + offsets[:, None, None]) for each in by_step)


def stack(trees: Sequence[Any]) -> Any:
    """Each array gets a first axis of runs. A run that is alone needs none."""
    return trees[0] if len(trees) == 1 else _stack(*trees)


def unstack(tree: Any, count: int) -> list[Any]:
    return [tree] if count == 1 else [_take(tree, number) for number in range(count)]


@jax.jit
def _stack(*trees: Any) -> Any:
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *trees)


@jax.jit
def _take(tree: Any, number: int) -> Any:
    return jax.tree.map(lambda array: array[number], tree)


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
