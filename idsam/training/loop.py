"""The training loop. It takes the steps, and pauses to log, evaluate and save."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax

from idsam.common.hosts import on_any_host
from idsam.common.progress import progress
from idsam.data.batches import Examples, place
from idsam.training.dispatch import dispatch, steps_per_dispatch
from idsam.training.divergence import check_losses, check_not_diverged
from idsam.training.interruption import stop_requests
from idsam.training.pipeline import InputPipeline, Microbatches
from idsam.training.saving import Save, background_saves
from idsam.training.state import Hyperparameters, Metrics, Trainer, TrainState

WriteMetrics = Callable[[int, dict[str, float]], None]

_AHEAD = 2  # The devices always have a dispatch in hand, but their queue must not grow.


@dataclass(frozen=True)
class Intervals:
    log_steps: int
    eval_steps: int
    save_steps: int
    save_seconds: float


@dataclass(frozen=True)
class Loop:
    trainer: Trainer
    hyper: Hyperparameters
    pipeline: InputPipeline
    every: Intervals
    write_metrics: WriteMetrics
    evaluate: Callable[[TrainState], Any]
    review: Callable[[TrainState, Examples], TrainState]  # Ends the hold-out phase.
    save: Save  # Is given a copy on the host, in a thread of its own.

    def train(self, state: TrainState, stop: int) -> TrainState:
        """Train up to step `stop`, and save there. Ctrl-C and SIGTERM save, and then raise."""
        step, saved_at = int(state.step), time.monotonic()
        batches = self.pipeline.batches(step, stop)

        def is_save_due() -> bool:
            return time.monotonic() - saved_at >= self.every.save_seconds

        def is_urgent() -> bool:
            # Clocks and signals differ between hosts, so several wait for the next pause.
            return jax.process_count() == 1 and (is_save_due() or stop_request.is_set())

        with (
            stop_requests() as stop_request,
            background_saves(self.save) as save,
            progress(None, "Training", initial=step, total=stop, unit="step") as bar,
        ):
            must_stop = False
            while step < stop and not must_stop:
                some = itertools.islice(batches, min(self._next_pause(step), stop) - step)
                state = self._take_steps(state, some, is_urgent, bar)
                step = int(state.step)
                state = self._log_and_evaluate(state, step, stop, bar)
                must_stop, is_due = on_any_host(stop_request.is_set(), is_save_due())
                if must_stop or is_due or step == stop or step % self.every.save_steps == 0:
                    save(state)
                    saved_at = time.monotonic()
        if on_any_host(stop_request.is_set())[0]:
            raise KeyboardInterrupt(f"Saved step {step}; the same command resumes.")
        return state

    def _next_pause(self, step: int) -> int:
        """The next step after which the host has to read the state."""
        periods = self.every.log_steps, self.every.eval_steps, self.every.save_steps
        pauses = [step + period - step % period for period in periods]
        if self.pipeline.hold_out and step < self.pipeline.hold_out.steps:
            pauses.append(self.pipeline.hold_out.steps)
        return min(pauses)

    def _take_steps(
        self,
        state: TrainState,
        batches: Iterator[Microbatches],
        is_urgent: Callable[[], bool],
        bar: Any,
    ) -> TrainState:
        first_step, losses = int(state.step) + 1, []
        most = steps_per_dispatch(self.trainer, state, self.pipeline)
        while several := list(itertools.islice(batches, most)):
            state, loss = dispatch(self.trainer, state, several, self.hyper, most)
            losses.append(loss)
            if len(losses) > _AHEAD:
                losses[-1 - _AHEAD].block_until_ready()
            bar.update(len(several))
            if is_urgent():
                break
        check_losses(losses, first_step)
        return state

    def _log_and_evaluate(self, state: TrainState, step: int, stop: int, bar: Any) -> TrainState:
        hold_out = self.pipeline.hold_out
        if hold_out and step == hold_out.steps:
            state = self.review(state, hold_out.held_out)
        if step % self.every.log_steps == 0 or step == stop:
            bar.set_postfix(self._log(state, step), refresh=False)
        if step % self.every.log_steps == 0:
            state = state._replace(metrics=place(Metrics.empty(), self.trainer.sharding.replicated))
        if step % self.every.eval_steps == 0 and step < stop:
            self.evaluate(state)
        return state

    def _log(self, state: TrainState, step: int) -> dict[str, float]:
        means = {name: float(value) for name, value in state.metrics.compute().items()}
        check_not_diverged(means["loss"], step)
        if self.trainer.rule.is_adaptive:
            means["keep_prob"] = float(state.dropout.keep_prob)
        schedule = self.trainer.optimizer.learning_rates(float(self.hyper.learning_rate))
        self.write_metrics(step, {**means, "learning_rate": float(schedule(step - 1))})
        return means
