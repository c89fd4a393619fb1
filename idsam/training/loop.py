"""The training loop. It takes the steps, and pauses to log, evaluate and save."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from idsam.common.hosts import on_any_host
from idsam.data.batches import Examples
from idsam.models.phases import phases_of
from idsam.rules.catalogue import check_keep_prob
from idsam.training.dispatch import dispatch, dispatches_ahead, steps_per_dispatch
from idsam.training.divergence import DivergedError, check_losses, check_not_diverged
from idsam.training.interruption import Monitor
from idsam.training.pipeline import InputPipeline, Microbatches
from idsam.training.saving import Save, background_saves
from idsam.training.side_by_side import stack, stacked_batches, unstack
from idsam.training.state import Hyperparameters, Metrics, Trainer, TrainState
from idsam.training.stopwatch import Stopwatch

WriteMetrics = Callable[[int, dict[str, float]], None]

_NEVER = 2**31


@dataclass(frozen=True)
class Intervals:
    log_steps: int
    eval_steps: int = _NEVER
    save_steps: int = _NEVER
    save_seconds: float = np.inf


@dataclass(frozen=True)
class Loop:
    """One run's part in the loop, with what it does at a pause."""

    trainer: Trainer
    hyper: Hyperparameters
    pipeline: InputPipeline
    every: Intervals
    stopwatch: Stopwatch
    write_metrics: WriteMetrics = lambda step, values: None
    evaluate: Callable[[TrainState], Any] = lambda state: None
    review: Callable[[TrainState, Examples], TrainState] = lambda state, held_out: state
    save: Save = lambda state: None  # Is given a copy on the host, in a thread of its own.

    def next_pause(self, step: int) -> int:
        """The next step after which the host has to read the state."""
        periods = self.every.log_steps, self.every.eval_steps, self.every.save_steps
        pauses = [step + period - step % period for period in periods]
        if self.pipeline.hold_out and step < self.pipeline.hold_out.steps:
            pauses.append(self.pipeline.hold_out.steps)
        return min(pauses)

    def pause(self, state: TrainState, step: int, stop: int, monitor: Monitor) -> TrainState:
        hold_out = self.pipeline.hold_out
        if hold_out and step == hold_out.steps:
            state = self.review(state, hold_out.held_out)
        if step % self.every.log_steps == 0 or step == stop:
            line, no_metrics = _log_line(self.trainer, self.hyper, state, step)
            monitor.show(self._log(jax.device_get(line), state, step))
            state = state if step % self.every.log_steps else state._replace(metrics=no_metrics)
        if step % self.every.eval_steps == 0 and step < stop:
            self.evaluate(state)
        return state

    def _log(self, line: dict[str, Any], state: TrainState, step: int) -> dict[str, float]:
        means = {name: float(line[name]) for name in ("loss", "accuracy")}
        check_not_diverged(means["loss"], step)
        if self.trainer.rule.is_adaptive:
            means["keep_prob"] = float(state.dropout.keep_prob)
            check_keep_prob(means["keep_prob"])
        if line["rho"] is not None:
            means["rho"] = float(line["rho"])
        others = {"learning_rate": float(line["learning_rate"])} | self.stopwatch.lap(step)
        self.write_metrics(step, means | others)
        return means


def train_together(
    loops: Sequence[Loop], states: Sequence[TrainState], stop: int, monitor: Monitor
) -> list[TrainState | DivergedError]:
    """Train up to step `stop`, and save there. A request to stop saves, and then raises.

    The runs share a program, so they must have one trainer, stand at one step and pause together.
    One that diverges stays in that program, but is no longer logged or saved. Any other error is
    raised once the runs that it did not befall are saved.
    """
    lead, states = loops[0], list(states)
    step = start = int(states[0].step)
    batches = stacked_batches([loop.pipeline for loop in loops], start, stop)
    hyper = stack([loop.hyper for loop in loops])
    failed: dict[int, Exception] = {}
    saved_at, must_stop = time.monotonic(), False

    def is_save_due() -> bool:
        return time.monotonic() - saved_at >= lead.every.save_seconds

    def is_urgent() -> bool:
        # Clocks and signals differ between hosts, so several wait for the next pause.
        return jax.process_count() == 1 and (is_save_due() or monitor.stop_request.is_set())

    def living() -> list[int]:
        return [number for number in range(len(loops)) if number not in failed]

    @contextlib.contextmanager
    def may_fail(number: int) -> Iterator[None]:
        try:
            yield
        except DivergedError as error:
            failed[number] = error
        except Exception as error:
            if len(loops) == 1:
                raise
            failed[number] = error
            monitor.stop_request.set()

    def save_living() -> None:
        for number in living():
            with may_fail(number):
                saves[number](states[number])

    with contextlib.ExitStack() as writers:
        saves = [writers.enter_context(background_saves(loop.save)) for loop in loops]
        while step < stop and living() and not must_stop:
            # The first step compiles, so it goes alone and is not timed.
            count = 1 if step == start else min(lead.next_pause(step), stop) - step
            some, began = itertools.islice(batches, count), time.monotonic()
            try:
                states, losses = _take_steps(lead, states, some, hyper, is_urgent, monitor)
            except Exception:
                if len(loops) > 1 and step > start:  # The steps used up a stacked copy, not these.
                    save_living()
                raise
            seconds, first, step = time.monotonic() - began, step + 1, step + len(losses)
            for number in living():
                if first > start + 1:
                    loops[number].stopwatch.count(len(losses), seconds)
                with may_fail(number):
                    check_losses(losses[:, number], first)
                    states[number] = loops[number].pause(states[number], step, stop, monitor)
            must_stop, is_due = on_any_host(monitor.stop_request.is_set(), is_save_due())
            if must_stop or is_due or step == stop or step % lead.every.save_steps == 0:
                save_living()
                saved_at = time.monotonic()
    ends: list[TrainState | DivergedError] = list(states)
    for number, failure in failed.items():
        if not isinstance(failure, DivergedError):
            raise failure
        ends[number] = failure
    if on_any_host(monitor.stop_request.is_set())[0]:
        raise KeyboardInterrupt(f"Saved step {step}; the same command resumes.")
    return ends


def _take_steps(
    lead: Loop,
    states: list[TrainState],
    batches: Iterator[Microbatches],
    hyper: Hyperparameters,
    is_urgent: Callable[[], bool],
    monitor: Monitor,
) -> tuple[list[TrainState], np.ndarray]:
    """The states after those batches, and the losses by step, run and phase."""
    state, losses, taken = stack(states), [], 0
    most = steps_per_dispatch(lead.trainer, lead.pipeline)
    ahead = dispatches_ahead(lead.trainer, lead.pipeline)
    while several := list(itertools.islice(batches, most)):
        state, loss = dispatch(lead.trainer, state, several, hyper, most)
        losses.append(loss)
        if len(losses) > ahead:
            losses[-1 - ahead].block_until_ready()
        taken += len(several)
        monitor.bar.update(len(several) * len(states))
        if is_urgent():
            break
    shape = -1, len(states), len(phases_of(lead.trainer.model))
    by_step = np.reshape(jax.device_get(losses), shape)
    return unstack(state, len(states)), by_step[:taken]


@jax.jit
def _log_line(
    trainer: Trainer, hyper: Hyperparameters, state: TrainState, step: int
) -> tuple[dict[str, Any], Metrics]:
    """One program, since a small net's steps take no longer than a few calls to the device."""
    learning_rate = trainer.optimizer.learning_rates(hyper.learning_rate)(step - 1)
    current = {"learning_rate": learning_rate, "rho": trainer.rule.rho(state.dropout)}
    found = state.metrics.compute() | current, Metrics.empty()
    return jax.lax.with_sharding_constraint(found, trainer.sharding.replicated)
