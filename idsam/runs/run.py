"""Runs in their work directories, from where they stand to their results."""

import contextlib
import functools
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from idsam.common.errors import InputError
from idsam.common.hosts import is_first_host
from idsam.data.batches import place
from idsam.models.variables import count_parameters
from idsam.rules.protocol import RuleState
from idsam.runs.preparation import PreparedRun
from idsam.runs.scoring import curve_points, review, score_splits, summarise
from idsam.training.divergence import DivergedError
from idsam.training.interruption import Monitor
from idsam.training.loop import Intervals, Loop, WriteMetrics, train_together
from idsam.training.scores import Scores
from idsam.training.state import Trainer, TrainState, init_state
from idsam.training.stopwatch import Stopwatch
from idsam.workdir import checkpoints, history, records
from idsam.workdir.checkpoint_folders import discard_unfinished
from idsam.workdir.records import Summary

log = logging.getLogger(__name__)

Ending = Summary | DivergedError

_PATH_POINTS = 6


def finish_together(runs: Sequence[PreparedRun], monitor: Monitor) -> list[Ending]:
    """Take the steps that are left, in one program. The caller holds the directories."""
    monitor.check()
    with contextlib.ExitStack() as files:
        stopwatches = list(map(_stopwatch, runs))
        states = list(map(starting_state, runs))
        multihost_utils.sync_global_devices("read the work directory")
        writers = [files.enter_context(_begun(run)) for run in runs]
        loops = list(map(_loop, runs, stopwatches, writers))
        for run, state in zip(runs, states, strict=True):
            _announce_training(run, state)
        ends = train_together(loops, states, runs[0].stop, monitor)
        return list(map(_conclude, runs, loops, ends))


@contextlib.contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            f"The device is out of memory ({str(error).splitlines()[0]}). Choose a smaller "
            "model, or lower sam.m, eval.batch_size or data.device_memory."
        ) from error


def starting_state(run: PreparedRun) -> TrainState:
    _announce_compilation(run.trainer)
    resolved = run.record.resolved
    dropout = jax.tree.map(np.float32, RuleState(resolved.keep_prob, resolved.rule_memory))
    pretrained = {} if run.start else run.data.model.initial_variables()
    arrays = place((dropout, pretrained), run.trainer.sharding.replicated)
    state = init_state(run.trainer, run.hyper, run.data.example_shape, *arrays)
    if not run.start:
        return state
    log.info("Resuming from step %d", run.start)
    return checkpoints.restore(run.folder, run.start, jax.block_until_ready(state))


def intervals(run: PreparedRun) -> Intervals:
    settings = run.record.settings
    return Intervals(
        log_steps=settings.log_every_steps,
        eval_steps=math.ceil(run.record.resolved.total_steps / settings.eval.times),
        save_steps=settings.checkpoint.every_steps or run.stop,
        save_seconds=settings.checkpoint.every_seconds,
    )


def _stopwatch(run: PreparedRun) -> Stopwatch:
    """It goes on from the last log line that the checkpoint covers."""
    lines = (line for line in history.read_history(run.folder) if line["step"] <= run.start)
    seconds = max((line.get("seconds", 0) for line in lines), default=0)
    return Stopwatch(run.trainer.sharding.batch_size, run.start, seconds)


@contextlib.contextmanager
def _begun(run: PreparedRun) -> Iterator[WriteMetrics]:
    if not is_first_host():
        yield lambda step, values: None
        return
    discard_unfinished(run.folder)
    records.begin_run(run.folder, run.record)
    with history.metric_writer(run.folder, run.start) as write_metrics:
        yield write_metrics


def _loop(run: PreparedRun, stopwatch: Stopwatch, write_metrics: WriteMetrics) -> Loop:
    def evaluate(state: TrainState) -> dict[str, Scores]:
        scores = score_splits(run, state)
        write_metrics(int(state.step), curve_points(scores))
        return scores

    save = functools.partial(checkpoints.save, run.folder, config=run.record.as_json())
    callbacks = write_metrics, evaluate, functools.partial(review, run), save
    return Loop(run.trainer, run.hyper, run.pipeline, intervals(run), stopwatch, *callbacks)


def _conclude(run: PreparedRun, loop: Loop, end: TrainState | DivergedError) -> Ending:
    try:
        if isinstance(end, DivergedError):
            raise end
        scores = loop.evaluate(end)
    except DivergedError as error:
        records.write_divergence(run.folder, error.step)
        return error
    _log_keep_probs(run.folder)
    summary = summarise(run, end, scores, loop.stopwatch)
    if is_first_host():
        records.write_summary(run.folder, summary)
    return summary


def _announce_training(run: PreparedRun, state: TrainState) -> None:
    log.info(
        "Training %s parameters on %s examples for %s steps, in %s",
        f"{count_parameters(state.variables):,}",
        f"{len(run.data.train):,}",
        f"{run.stop:,}",
        run.folder,
    )


def _log_keep_probs(folder: Path) -> None:
    path = [line for line in history.read_history(folder) if "keep_prob" in line]
    if path:
        stretches = np.array_split(range(len(path)), min(len(path), _PATH_POINTS))
        ends = (path[stretch[-1]] for stretch in stretches)
        points = (f"{line['keep_prob']:.2f} at step {line['step']:,}" for line in ends)
        log.info("The keep probability was %s", ", ".join(points))


@functools.cache
def _announce_compilation(trainer: Trainer) -> None:
    """Once per trainer, as often as it is compiled."""
    log.info("Compiling, up to the first step. For a deep model this takes minutes.")
