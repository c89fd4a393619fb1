"""Several steps to a dispatch, for a net whose step takes less time than sending it does."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

from idsam.common.cpu_tuning import SHORT_LOOPS, tuned_jit
from idsam.models.phases import phases_of
from idsam.models.variables import count_parameters, variable_shapes
from idsam.training.pipeline import InputPipeline, Microbatches
from idsam.training.state import Hyperparameters, Trainer, TrainState
from idsam.training.step import step_function, train_step

_SMALL_NET = 2**20  # Parameters.
_STEPS_AT_ONCE = 10
_STEPS_AT_ONCE_ON_CPU = 50  # There, the steps that are not wanted cost nothing.


def is_small(trainer: Trainer, pipeline: InputPipeline) -> bool:
    """Whether a step is one short program, whose data is on the device already."""
    if not pipeline.is_resident or trainer.accumulation.on_host:
        return False
    return _num_parameters(trainer.model, pipeline.example_shape) <= _SMALL_NET


def steps_per_dispatch(trainer: Trainer, pipeline: InputPipeline) -> int:
    if not is_small(trainer, pipeline):
        return 1
    return _STEPS_AT_ONCE_ON_CPU if trainer.sharding.platform == "cpu" else _STEPS_AT_ONCE


def dispatches_ahead(trainer: Trainer, pipeline: InputPipeline) -> int:
    """The devices should always have a dispatch in hand, but their queue must not grow.

    A CPU runs several threads' programs at once only while none of them waits in its queue.
    """
    return 0 if trainer.sharding.platform == "cpu" and is_small(trainer, pipeline) else 2


@functools.cache
def _num_parameters(model: nn.Module, example_shape: tuple[int, ...]) -> int:
    return count_parameters(variable_shapes(model, example_shape))


def dispatch(
    trainer: Trainer,
    state: TrainState,
    batches: list[Microbatches],
    hyper: Hyperparameters,
    most: int,
) -> tuple[TrainState, jax.Array]:
    """Any number of steps up to `most` runs one program, so pauses cannot change the result.

    For runs side by side, the state, the positions and `hyper` have a first axis of runs.
    """
    if most == 1:
        return step_function(trainer)(state, batches[0], hyper)
    positions = np.resize([each.positions for each in batches], (most, *batches[0].positions.shape))
    program = jitted_runs if state.step.ndim else jitted_steps
    return program(trainer, state, batches[0].examples, positions, len(batches), hyper)


def several_steps(
    trainer: Trainer, state: TrainState, examples: Any, positions: Any, count: Any, hyper: Any
) -> tuple[TrainState, jax.Array]:
    """The first `count` steps of `positions`. The others change nothing, and have a loss of 0."""

    def take(number: jax.Array, before: tuple[TrainState, jax.Array]) -> Any:
        state, loss = train_step(
            trainer, before[0], Microbatches(examples, positions[number]), hyper
        )
        return state, before[1].at[number].set(loss)

    def take_if_wanted(number: jax.Array, before: tuple[TrainState, jax.Array]) -> Any:
        return optax.tree.where(number < count, take(number, before), before)

    first = state, jnp.zeros((len(positions), len(phases_of(trainer.model))))
    if trainer.sharding.platform == "cpu":
        return jax.lax.fori_loop(0, count, take, first)
    # A GPU would ask the host at every turn whether a loop of unknown length goes on.
    return jax.lax.fori_loop(0, len(positions), take_if_wanted, first)


def several_runs(
    trainer: Trainer, state: TrainState, examples: Any, positions: Any, count: Any, hyper: Any
) -> tuple[TrainState, jax.Array]:
    """`several_steps` for each run. The losses are by step, and then by run."""
    # With a step for each run, a choice that depends on the step would compute both ways.
    state, axes = state._replace(step=state.step[0]), TrainState(None, 0, 0, 0, 0)  # type: ignore[arg-type]
    each_run = jax.vmap(several_steps, in_axes=(None, axes, None, 1, None, 0), out_axes=(0, 1))
    return each_run(trainer, state, examples, positions, count, hyper)


jitted_steps = tuned_jit(several_steps, SHORT_LOOPS, donate_argnums=(1,))
jitted_runs = tuned_jit(several_runs, SHORT_LOOPS, donate_argnums=(1,))
