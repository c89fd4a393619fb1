"""The main job: data, intrinsic dimension, keep probability, training, result."""

import contextlib
import functools
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from jax.experimental import multihost_utils
from ml_collections import ConfigDict

from idsam.common.environment import describe_environment
from idsam.common.errors import InputError
from idsam.data.preprocessing.pixels import measure_pixels
from idsam.data.preprocessing.protocol import Scaling
from idsam.runs import checkpoints, history, records
from idsam.runs.assembly import build_trainer
from idsam.runs.config import complete
from idsam.runs.dropout_rule import DropoutChoice, announce, choose_dropout
from idsam.runs.records import Resolved, Summary
from idsam.runs.run_data import RunData, load_run_data
from idsam.runs.validation import validate
from idsam.training.evaluation import Scores
from idsam.training.loop import DivergedError, Run
from idsam.training.step import Trainer

log = logging.getLogger(__name__)


def train(config: ConfigDict | Mapping[str, Any], workdir: str | os.PathLike[str]) -> Summary:
    """Train as `config` says, or go on from where the run in `workdir` stopped.

    Raises:
        InputError: The config, the data or the directory cannot be used, or the run diverged.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, after a checkpoint is saved.
    """
    config, folder = complete(config), Path(workdir).expanduser()
    validate(config)
    with records.exclusive(folder) if _is_writer() else contextlib.nullcontext():
        run, resolved = _prepare(config, folder)
        try:
            return _carry_on(run, resolved)
        except DivergedError as error:
            records.write_divergence(folder, error.step)
            raise


def _is_writer() -> bool:
    return jax.process_index() == 0


def _prepare(config: ConfigDict, folder: Path) -> tuple[Run, Resolved]:
    stored = records.read_config(folder)
    if stored:
        records.check_same_settings(folder, stored[0], config)
    elif checkpoints.saved_steps(folder):
        raise InputError(f"{folder} has checkpoints but no config.json. Choose another --workdir.")
    data = load_run_data(config)
    trainer = build_trainer(config, len(data.class_names), len(data.train))
    resolved = stored[1] if stored else _resolve(config, data, trainer.optimizer.total_steps)
    records.check_same_data(folder, resolved.data_fingerprint, data.fingerprint)
    choice = DropoutChoice(resolved.intrinsic_dimension, resolved.p_prime, resolved.keep_prob)
    announce(choice, config)
    inputs = trainer.inputs(config.seed, resolved.keep_prob, Scaling(**resolved.pixels))
    return Run(config, folder, data, trainer, inputs), resolved


def _resolve(config: ConfigDict, data: RunData, total_steps: int) -> Resolved:
    choice = choose_dropout(config, data)
    return Resolved(
        data_fingerprint=data.fingerprint,
        class_names=list(data.class_names),
        image_shape=list(data.image_shape),
        pixels=measure_pixels(data.train.source, data.train.rows)._asdict(),
        total_steps=total_steps,
        intrinsic_dimension=choice.intrinsic_dimension,
        p_prime=choice.p_prime,
        keep_prob=choice.keep_prob,
        drop_rate=1 - choice.keep_prob,
    )


def _carry_on(run: Run, resolved: Resolved) -> Summary:
    folder = run.workdir
    stop = min(run.config.max_steps or resolved.total_steps, resolved.total_steps)
    start = max(checkpoints.saved_steps(folder), default=0)
    finished = records.read_summary(folder)
    if finished and finished.steps == stop:
        log.info("The run in %s is already finished", folder)
        return finished
    if (reached := max(start, finished.steps if finished else 0)) > stop:
        raise InputError(
            f"The run in {folder} has taken {reached} steps, more than max_steps={stop}. Raise "
            "max_steps, or choose another --workdir."
        )
    _announce_compilation(run.trainer)
    state = run.trainer.init(run.inputs, run.data.image_shape)
    if start:
        log.info("Resuming from step %d", start)
        state = checkpoints.restore(folder, start, state)
    multihost_utils.sync_global_devices("read the work directory")
    if _is_writer():
        checkpoints.discard_unfinished(folder)
        records.write_config(folder, run.config, resolved)
        (folder / "result.json").unlink(missing_ok=True)
    log.info(
        "Training %s parameters on %s examples for %s steps, in %s",
        f"{sum(leaf.size for leaf in jax.tree.leaves(state.variables['params'])):,}",
        f"{len(run.data.train):,}",
        f"{stop:,}",
        folder,
    )
    silent = contextlib.nullcontext(lambda step, values: None)
    with history.recording(folder, start) if _is_writer() else silent as record:
        scores = run.evaluate(run.advance(state, stop, record), record)
    summary = _summarise(run, resolved, stop, scores)
    if _is_writer():
        records.write_summary(folder, summary)
    return summary


@functools.cache
def _announce_compilation(trainer: Trainer) -> None:
    """Once per trainer, as often as it is compiled."""
    log.info("Compiling, up to the first step. For a deep model this takes minutes.")


def _summarise(run: Run, resolved: Resolved, steps: int, scores: dict[str, Scores]) -> Summary:
    validation = scores.get("validation")
    return Summary(
        intrinsic_dimension=resolved.intrinsic_dimension,
        id_method=run.config.id.method,
        id_k=run.config.id.k,
        p_prime=resolved.p_prime,
        keep_prob=resolved.keep_prob,
        drop_rate=resolved.drop_rate,
        steps=steps,
        total_steps=resolved.total_steps,
        num_examples={name: len(getattr(run.data, name)) for name in scores},
        train_loss=scores["train"].loss,
        train_accuracy=scores["train"].accuracy,
        validation_loss=validation.loss if validation else None,
        validation_accuracy=validation.accuracy if validation else None,
        test_loss=scores["test"].loss,
        test_accuracy=scores["test"].accuracy,
        test_calibration_error=scores["test"].calibration_error,
        test_calibration=scores["test"].calibration,
        environment=describe_environment(),
        test_balanced_accuracy=scores["test"].balanced_accuracy,
        test_confusion=scores["test"].confusion,
        class_names=resolved.class_names,
    )
