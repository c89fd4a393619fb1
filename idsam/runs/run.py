"""One run in its work directory, from where it stands to its result."""

import functools
import logging
import math
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from idsam.common.errors import InputError
from idsam.common.hosts import is_first_host
from idsam.data.batches import place
from idsam.models.variables import count_parameters
from idsam.rules.protocol import RuleState
from idsam.runs.preparation import Job, PreparedRun, prepare_run
from idsam.runs.scoring import curve_points, review, score_splits, summarise
from idsam.training.divergence import DivergedError
from idsam.training.loop import Intervals, Loop, WriteMetrics
from idsam.training.scores import Scores
from idsam.training.state import Trainer, TrainState, init_state
from idsam.workdir import checkpoints, history, records
from idsam.workdir.checkpoint_folders import discard_unfinished, saved_steps
from idsam.workdir.records import Summary

log = logging.getLogger(__name__)

_PATH_POINTS = 6


def finish_run(job: Job) -> Summary:
    """Take the steps that are left. The caller holds the directory."""
    try:
        return _finish(prepare_run(job), job.folder)
    except DivergedError as error:
        records.write_divergence(job.folder, error.step)
        raise
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise InputError(
            f"The device is out of memory ({str(error).splitlines()[0]}). Choose a smaller "
            "model, or lower sam.m, eval.batch_size or data.device_memory."
        ) from error


def _finish(run: PreparedRun, folder: Path) -> Summary:
    state = starting_state(run, folder)
    multihost_utils.sync_global_devices("read the work directory")
    if not is_first_host():
        return _train(run, folder, state, write_metrics=lambda step, values: None)
    discard_unfinished(folder)
    records.begin_run(folder, run.record)
    with history.metric_writer(folder, int(state.step)) as write_metrics:
        summary = _train(run, folder, state, write_metrics)
    records.write_summary(folder, summary)
    return summary


def starting_state(run: PreparedRun, folder: Path) -> TrainState:
    _announce_compilation(run.trainer)
    steps, resolved = saved_steps(folder), run.record.resolved
    dropout = jax.tree.map(np.float32, RuleState(resolved.keep_prob, resolved.rule_memory))
    pretrained = {} if steps else run.data.model.initial_variables()
    arrays = place((dropout, pretrained), run.trainer.sharding.replicated)
    state = init_state(run.trainer, run.hyper, run.data.example_shape, *arrays)
    if not steps:
        return state
    log.info("Resuming from step %d", steps[-1])
    return checkpoints.restore(folder, steps[-1], jax.block_until_ready(state))


def _train(
    run: PreparedRun, folder: Path, state: TrainState, write_metrics: WriteMetrics
) -> Summary:
    settings, total_steps = run.record.settings, run.record.resolved.total_steps
    stop = min(settings.max_steps or total_steps, total_steps)
    log.info(
        "Training %s parameters on %s examples for %s steps, in %s",
        f"{count_parameters(state.variables):,}",
        f"{len(run.data.train):,}",
        f"{stop:,}",
        folder,
    )

    def evaluate(state: TrainState) -> dict[str, Scores]:
        scores = score_splits(run, state)
        write_metrics(int(state.step), curve_points(scores))
        return scores

    every = Intervals(
        log_steps=settings.log_every_steps,
        eval_steps=math.ceil(total_steps / settings.eval.times),
        save_steps=settings.checkpoint.every_steps or stop,
        save_seconds=settings.checkpoint.every_seconds,
    )
    save = functools.partial(checkpoints.save, folder, config=run.record.as_json())
    callbacks = write_metrics, evaluate, functools.partial(review, run), save
    state = Loop(run.trainer, run.hyper, run.pipeline, every, *callbacks).train(state, stop)
    _log_keep_probs(folder)
    return summarise(run, state, evaluate(state))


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
