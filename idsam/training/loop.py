"""The training loop. It takes the steps, and says when to record, score and save."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.batches import place
from idsam.rules.protocol import Constant
from idsam.training.feed import Feed
from idsam.training.interruption import stop_requests
from idsam.training.step import Metrics, RunInputs, Trainer, TrainState

Record = Callable[[int, dict[str, float]], None]


class DivergedError(InputError):
    """The loss or the weights stopped being finite."""

    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss or the weights are not finite at step {step}. Earlier checkpoints are "
            "untouched. Lower optimizer.learning_rate or sam.rho, in a new work directory."
        )
        self.step = step


@dataclass(frozen=True)
class Intervals:
    record_steps: int
    score_steps: int
    save_steps: int | None
    save_seconds: float


@dataclass(frozen=True)
class Loop:
    trainer: Trainer
    inputs: RunInputs
    feed: Feed
    every: Intervals
    record: Record
    score: Callable[[TrainState], Any]
    save: Callable[[TrainState], None]
    review: Callable[[TrainState], TrainState]  # Called at the end of the feed's opening.

    def advance(self, state: TrainState, stop: int) -> TrainState:
        """Train up to step `stop`, and save there."""
        start, every, placement = int(state.step), self.every, self.trainer.placement
        waves, saved_at = self.feed.waves(start, stop), time.monotonic()
        previous_loss: Any = 0.0
        with (
            stop_requests() as stop_request,
            progress(None, "Training", initial=start, total=stop, unit="step") as bar,
        ):
            for step in range(start + 1, stop + 1):
                batch = list(itertools.islice(waves, placement.num_waves))
                state, loss = self.trainer.step(state, batch, self.inputs)
                # Looking one step back keeps the devices busy while the host waits.
                check_not_diverged(previous_loss, step - 1)
                previous_loss = loss
                if self.feed.opening and step == self.feed.opening.steps:
                    state = self.review(state)
                if step % every.record_steps == 0 or step == stop:
                    bar.set_postfix(self._record_means(state), refresh=False)
                if step % every.record_steps == 0:
                    state = state._replace(metrics=place(Metrics.empty(), placement.replicated))
                if step % every.score_steps == 0 and step < stop:
                    self.score(state)
                is_late = time.monotonic() - saved_at >= every.save_seconds
                must_stop, is_late = _on_any_host(stop_request.is_set(), is_late)
                is_due = step % (every.save_steps or stop) == 0
                if must_stop or is_late or is_due or step == stop:
                    check_not_diverged((loss, state), step)
                    self.save(state)
                    saved_at = time.monotonic()
                bar.update()
                if must_stop or (step == stop and _on_any_host(stop_request.is_set())[0]):
                    raise KeyboardInterrupt(f"Saved step {step}; the same command resumes.")
        return state

    def _record_means(self, state: TrainState) -> dict[str, float]:
        step = int(state.step)
        means = {name: float(value) for name, value in state.metrics.compute().items()}
        check_not_diverged(means["loss"], step)
        if not isinstance(self.trainer.rule, Constant):
            means["keep_prob"] = float(state.dropout.keep_prob)
        learning_rate = float(self.trainer.optimizer.learning_rates()(step - 1))
        self.record(step, {**means, "learning_rate": learning_rate})
        return means


def check_not_diverged(tree: Any, step: int) -> None:
    # On the host, since compiling this over a deep model's thousands of arrays takes minutes.
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(tree))):
        raise DivergedError(step)


def _on_any_host(*flags: bool) -> list[bool]:
    """Clocks and signals differ between hosts, but all must save and stop at the same step."""
    if jax.process_count() == 1:
        return list(flags)
    return list(multihost_utils.process_allgather(np.array(flags)).any(axis=0))
