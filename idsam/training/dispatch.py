"""Several steps to a dispatch, for a net whose step takes less time than sending it does."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from idsam.models.variables import count_parameters, phases_of
from idsam.training.pipeline import InputPipeline, Microbatches
from idsam.training.state import Hyperparameters, Trainer, TrainState
from idsam.training.step import step_function, train_step

_SMALL_NET = 2**20  # Parameters.
_STEPS_AT_ONCE = 10


def steps_per_dispatch(trainer: Trainer, state: TrainState, pipeline: InputPipeline) -> int:
    is_small = count_parameters(state.variables) <= _SMALL_NET
    is_one_program = pipeline.is_resident and not trainer.accumulation.on_host
    return _STEPS_AT_ONCE if is_small and is_one_program else 1


def dispatch(
    trainer: Trainer,
    state: TrainState,
    batches: list[Microbatches],
    hyper: Hyperparameters,
    most: int,
) -> tuple[TrainState, jax.Array]:
    """Any number of steps up to `most` runs one program, so pauses cannot change the result."""
    if most == 1:
        return step_function(trainer)(state, batches[0], hyper)
    positions = np.resize(
        [each.positions for each in batches], (most, *trainer.sharding.batch_shape)
    )
    return several_steps(trainer, state, batches[0].examples, positions, len(batches), hyper)


@functools.partial(jax.jit, donate_argnames="state")
def several_steps(
    trainer: Trainer, state: TrainState, examples: Any, positions: Any, count: Any, hyper: Any
) -> tuple[TrainState, jax.Array]:
    """The first `count` steps of `positions`. The others change nothing, and have a loss of 0."""

    def take(number: jax.Array, before: tuple[TrainState, jax.Array]) -> Any:
        state, loss = train_step(
            trainer, before[0], Microbatches(examples, positions[number]), hyper
        )
        return optax.tree.where(number < count, (state, before[1].at[number].set(loss)), before)

    # A GPU would ask the host at every turn whether a loop of unknown length goes on.
    turns = count if trainer.sharding.platform == "cpu" else len(positions)
    losses = jnp.zeros((len(positions), len(phases_of(trainer.model))))
    return jax.lax.fori_loop(0, turns, take, (state, losses))
