"""The main job: data, intrinsic dimension, keep probability, training, result."""

import contextlib
import functools
import logging
import math
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from idsam.common.compilation import cached_compilation
from idsam.common.errors import InputError
from idsam.common.storage import write_json
from idsam.config.loading import ConfigLike, settings_of
from idsam.config.settings import Settings
from idsam.config.validation import check_has_source, validate
from idsam.data.batches import place
from idsam.data.readers.memory import from_memory
from idsam.rules.protocol import Trial
from idsam.runs.preparation import PreparedRun, prepare_run
from idsam.runs.run_data import read_options
from idsam.runs.scoring import curve_points, review, score_splits, summarise
from idsam.runs.trials import trial_folder, trial_settings, with_validation_split
from idsam.training.divergence import DivergedError
from idsam.training.evaluation import Scores
from idsam.training.loop import Intervals, Loop, Record
from idsam.training.saving import background_saves
from idsam.training.step import Trainer, TrainState
from idsam.workdir import checkpoints, history, records
from idsam.workdir.checkpoint_folders import discard_unfinished, saved_steps
from idsam.workdir.folder import check_holds_no_other, exclusive, local_folder
from idsam.workdir.records import Summary

log = logging.getLogger(__name__)

_PATH_POINTS = 6


def train(config: ConfigLike, workdir: str | os.PathLike[str], *, data: Any = None) -> Summary:
    """Train as `config` says, or go on from where the run in `workdir` stopped.

    Args:
        config: From `default_config` or `load_config`.
        workdir: Holds the run.
        data: In place of `data.source`: a data frame, whose label column `data.labels` names, or
            a pair of examples and labels. The examples may be an array, a sparse matrix or a frame.

    Raises:
        InputError: The config, the data or the directory cannot be used, or the run diverged.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, after a checkpoint is saved.
    """
    settings, folder = settings_of(config), local_folder(workdir)
    validate(settings)
    if data is None:
        check_has_source(settings)
        return train_in(folder, settings)
    examples, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    return train_in(folder, settings, from_memory(examples, labels, read_options(settings.data)))


@cached_compilation()
def train_in(
    folder: Path, settings: Settings, in_memory: Any = None, *, warn_of_idle: bool = True
) -> Summary:
    """`train`, from settings that are known to be valid."""
    check_holds_no_other(folder, "a single run")
    if settings.rule == "search":
        settings = with_validation_split(settings)
    trial = functools.partial(_trial, folder, settings, in_memory)
    with exclusive(folder) if _is_writer() else contextlib.nullcontext():
        run = prepare_run(settings, folder, in_memory, trial=trial, warn_of_idle=warn_of_idle)
        try:
            return _carry_on(run, folder)
        except DivergedError as error:
            records.write_divergence(folder, error.step)
            raise
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise InputError(
                f"The device is out of memory ({str(error).splitlines()[0]}). Choose a smaller "
                "model, or lower sam.m, eval.batch_size or data.device_memory."
            ) from error


def check_not_past(folder: Path, max_steps: int | None) -> None:
    finished = records.read_summary(folder)
    reached = max([*saved_steps(folder), finished.steps if finished else 0])
    if max_steps is not None and reached > max_steps:
        raise InputError(
            f"The run in {folder} has taken {reached} steps, more than max_steps={max_steps}. "
            "Raise max_steps, or choose another --workdir."
        )


def _trial(folder: Path, settings: Settings, in_memory: Any, keep_prob: float) -> Trial:
    log.info("\nTrying keep probability %.2f", keep_prob)
    own_folder, own_settings = trial_folder(folder, keep_prob), trial_settings(settings, keep_prob)
    try:
        run = train_in(own_folder, own_settings, in_memory, warn_of_idle=False)
    except DivergedError as error:
        log.warning("The trial diverged at step %d; the search goes on", error.step)
        return Trial(validation_accuracy=-math.inf, validation_loss=math.inf)
    assert run.validation_accuracy is not None and run.validation_loss is not None
    log.info("Validation accuracy %.2f%%", 100 * run.validation_accuracy)
    return Trial(run.validation_accuracy, run.validation_loss)


def _is_writer() -> bool:
    return jax.process_index() == 0


def _carry_on(run: PreparedRun, folder: Path) -> Summary:
    if finished := records.finished_summary(folder, run.settings.max_steps):
        log.info("The run in %s is already finished", folder)
        return finished
    check_not_past(folder, run.settings.max_steps)
    # The winning trial has taken the steps already, and the run takes it over.
    is_adopting = run.settings.rule == "search"
    origin = trial_folder(folder, run.resolved.keep_prob) if is_adopting else folder
    state = _starting_state(run, origin)
    config = records.config_record(run.settings, run.resolved)
    multihost_utils.sync_global_devices("read the work directory")
    if _is_writer():
        discard_unfinished(folder)
        write_json(folder / "config.json", config)
        (folder / "result.json").unlink(missing_ok=True)
    if is_adopting and state.step:
        with background_saves(functools.partial(checkpoints.save, folder, config=config)) as save:
            save(state)
    silent = contextlib.nullcontext(lambda step, values: None)
    with history.recording(folder, int(state.step), origin) if _is_writer() else silent as record:
        summary = _train_to_the_end(run, folder, state, record)
    if _is_writer():
        records.write_summary(folder, summary)
    return summary


def _starting_state(run: PreparedRun, folder: Path) -> TrainState:
    _announce_compilation(run.trainer)
    steps, backbone, trunk = saved_steps(folder), run.data.backbone, None
    if backbone and not run.settings.is_frozen and not steps:
        trunk = place(backbone.weights(), run.trainer.placement.replicated)
    state = jax.block_until_ready(run.trainer.init(run.inputs, run.data.example_shape, trunk))
    if steps:
        verb = "Taking over the best trial at" if run.settings.rule == "search" else "Resuming from"
        log.info("%s step %d", verb, steps[-1])
        return checkpoints.restore(folder, steps[-1], state)
    return state


def _train_to_the_end(run: PreparedRun, folder: Path, state: TrainState, record: Record) -> Summary:
    settings, total_steps = run.settings, run.resolved.total_steps
    stop = min(settings.max_steps or total_steps, total_steps)
    log.info(
        "Training %s parameters on %s examples for %s steps, in %s",
        f"{sum(leaf.size for leaf in jax.tree.leaves(state.variables['params'])):,}",
        f"{len(run.data.train):,}",
        f"{stop:,}",
        folder,
    )

    def score(state: TrainState) -> dict[str, Scores]:
        scores = score_splits(run, state)
        record(int(state.step), curve_points(scores))
        return scores

    every = Intervals(
        record_steps=settings.log_every_steps,
        score_steps=math.ceil(total_steps / settings.eval.times),
        save_steps=settings.checkpoint.every_steps,
        save_seconds=settings.checkpoint.every_seconds,
    )
    config = records.config_record(settings, run.resolved)
    save = functools.partial(checkpoints.save, folder, config=config)
    callbacks = (record, score, save, functools.partial(review, run))
    state = Loop(run.trainer, run.inputs, run.feed, every, *callbacks).advance(state, stop)
    _log_path(folder)
    return summarise(settings, run.resolved, run.data, state, score(state))


def _log_path(folder: Path) -> None:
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
