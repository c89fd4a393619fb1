"""The training loop: steps, logs, scores and checkpoints."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.sizes import memory_budget_bytes
from idsam.data import batches
from idsam.data.splits import stratified_split
from idsam.runs import checkpoints
from idsam.runs.history import Record
from idsam.runs.run_data import RunData
from idsam.training.evaluation import Classifier, Scores
from idsam.training.interruption import stop_requests
from idsam.training.step import Metrics, RunInputs, Trainer, TrainState


class DivergedError(InputError):
    """The loss or the weights stopped being finite."""

    def __init__(self, step: int) -> None:
        super().__init__(
            f"The loss or the weights are not finite at step {step}. Earlier checkpoints are "
            "untouched. Lower optimizer.learning_rate or sam.rho, in a new work directory."
        )
        self.step = step


@dataclass(frozen=True)
class Run:
    config: ConfigDict
    workdir: Path
    data: RunData
    trainer: Trainer
    inputs: RunInputs

    def advance(self, state: TrainState, stop: int, record: Record) -> TrainState:
        """Train up to step `stop`, and save there."""
        config, start = self.config, int(state.step)
        score_every = -(-self.trainer.optimizer.total_steps // config.eval.times)
        waves, saved_at = self.waves(start, stop), time.monotonic()
        previous_loss: Any = 0.0
        with (
            stop_requests() as stop_request,
            progress(None, "Training", initial=start, total=stop, unit="step") as bar,
        ):
            for step in range(start + 1, stop + 1):
                batch = list(itertools.islice(waves, self.trainer.placement.num_waves))
                state, loss = self.trainer.step(state, batch, self.inputs)
                # Looking one step back keeps the devices busy while the host waits.
                _check_finite(previous_loss, step - 1)
                previous_loss = loss
                if step % config.log_every_steps == 0 or step == stop:
                    bar.set_postfix(self._log(state, record), refresh=False)
                if step % config.log_every_steps == 0:
                    empty = batches.place(Metrics.empty(), self.trainer.placement.replicated)
                    state = state._replace(metrics=empty)
                if step % score_every == 0 and step < stop:
                    self.evaluate(state, record)
                is_late = time.monotonic() - saved_at >= config.checkpoint.every_seconds
                must_stop, is_late = _on_any_host(stop_request.is_set(), is_late)
                is_due = step % (config.checkpoint.every_steps or stop) == 0
                if must_stop or is_late or is_due or step == stop:
                    _check_finite((loss, state), step)
                    checkpoints.save(self.workdir, state)
                    saved_at = time.monotonic()
                bar.update()
                if must_stop or (step == stop and _on_any_host(stop_request.is_set())[0]):
                    raise KeyboardInterrupt(f"Saved step {step}; the same command resumes.")
        return state

    def evaluate(self, state: TrainState, record: Record) -> dict[str, Scores]:
        """Score each split. The training split is represented by a fixed sample."""
        train, settings = self.data.train, self.config.eval
        count = min(len(train), settings.train_examples, settings.max_examples or len(train))
        splits = {
            "train": train.subset(stratified_split(train.labels, count, self.config.seed)[0]),
            "validation": self.data.validation,
            "test": self.data.test,
        }
        classifier = Classifier(
            self.trainer.objective.model,
            state.variables,
            self.inputs.pixels,
            self.trainer.placement,
            min(settings.batch_size, max(count, len(self.data.test))),
        )
        scores = {name: classifier.score(split) for name, split in splits.items() if split}
        values = {f"{name}_loss": each.loss for name, each in scores.items()}
        values |= {f"{name}_accuracy": each.accuracy for name, each in scores.items()}
        _check_finite(values, int(state.step))
        record(int(state.step), values)
        return scores

    def waves(self, start: int, stop: int) -> Iterator[batches.Batch]:
        """The input for the steps after `start`, up to `stop`."""
        config, train, placement = self.config, self.data.train, self.trainer.placement
        order = batches.Order(len(train), config.batch_size, placement.wave_size, config.seed)
        pieces = range(start * placement.num_waves, stop * placement.num_waves)
        random_crop = config.augment.random_resized_crop
        if random_crop or train.num_bytes > memory_budget_bytes(config.data.device_memory):
            return batches.streamed_pieces(
                train, order, pieces, placement.by_example, random_crop=random_crop
            )
        return batches.resident_pieces(train, order, pieces, placement.by_example)

    def _log(self, state: TrainState, record: Record) -> dict[str, float]:
        step = int(state.step)
        means = {name: float(value) for name, value in state.metrics.compute().items()}
        _check_finite(means["loss"], step)
        learning_rate = float(self.trainer.optimizer.learning_rates()(step - 1))
        record(step, {**means, "learning_rate": learning_rate})
        return means


def _check_finite(tree: Any, step: int) -> None:
    # On the host, since compiling this over a deep model's thousands of arrays takes minutes.
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(tree))):
        raise DivergedError(step)


def _on_any_host(*flags: bool) -> list[bool]:
    """Clocks and signals differ between hosts, but all must save and stop at the same step."""
    if jax.process_count() == 1:
        return list(flags)
    return list(multihost_utils.process_allgather(np.array(flags)).any(axis=0))
