"""The study's nets, as runs side by side: every seed, with and without dropout."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from idsam.common.errors import InputError
from idsam.data.batches import Batch, Examples, place
from idsam.data.images.augment import Augmentation
from idsam.models import MLP
from idsam.rules.protocol import Rule, RuleState
from idsam.studies.complexity.settings import StudySettings
from idsam.studies.complexity.task import Task
from idsam.training.accumulation import plan_accumulation
from idsam.training.divergence import DivergedError
from idsam.training.interruption import Monitor
from idsam.training.loop import Intervals, Loop, train_together
from idsam.training.optimizers import OPTIMIZERS, Optimizer
from idsam.training.pipeline import InputPipeline
from idsam.training.sharding import plan_sharding
from idsam.training.side_by_side import cohorts_of, map_cohorts
from idsam.training.state import Hyperparameters, Trainer, init_state
from idsam.training.stopwatch import Stopwatch

_STEPS_PER_PAUSE = 1000


@dataclass(frozen=True, kw_only=True)
class _Draws(InputPipeline):
    """Batches drawn with replacement from some rows, since a set may be smaller than a batch.

    Every training size holds the same examples on the device, so all share one compilation.
    """

    rows: np.ndarray
    on_devices: Batch

    def resident(self) -> Batch:
        return self.on_devices

    def positions(self, start: int, stop: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng([self.seed, start])
        for first in range(start, stop, _STEPS_PER_PAUSE):
            shape = min(_STEPS_PER_PAUSE, stop - first), *self.sharding.batch_shape
            yield from rng.choice(self.rows, shape).astype(np.int32)


def train_nets(
    model: MLP, task: Task, size: int, steps: int, settings: StudySettings, bar: Any
) -> list[list[Any]]:
    """Variables by arm (no dropout, then dropout) and seed. A seed's two nets start alike and
    see the same batches."""
    examples = Examples(task.inputs, np.arange(len(task.inputs)), task.labels)
    shape, sharding = task.inputs.shape[1:], plan_sharding(settings.batch_size, settings.batch_size)
    adam = Optimizer(OPTIMIZERS["adam"], total_steps=1, schedule="constant")
    accumulation = plan_accumulation(model, shape, sharding)
    trainer = Trainer(model, adam, Augmentation(), Rule(), sharding, accumulation, use_sam=False)
    seeds = np.random.SeedSequence(settings.seed).generate_state(len(task.orders)).tolist()
    on_devices = place(Batch(task.inputs, task.labels), sharding.replicated)
    monitor = Monitor.of(bar)

    def loop(seed: int, order: np.ndarray) -> Loop:
        hyper = Hyperparameters(seed, settings.learning_rate).on_devices(sharding)
        pipeline = _Draws(
            examples,
            sharding,
            seed,
            False,
            examples.num_bytes,
            rows=order[:size],
            on_devices=on_devices,
        )
        every, stopwatch = Intervals(_STEPS_PER_PAUSE), Stopwatch(settings.batch_size, 0)
        return Loop(trainer, hyper, pipeline, every, stopwatch)

    def train(cohort: list[tuple[Loop, float]]) -> list[Any]:
        states = [
            init_state(trainer, each.hyper, shape, RuleState(keep_prob, {}), {})
            for each, keep_prob in cohort
        ]
        return train_together([each for each, _ in cohort], states, steps, monitor)

    loops = list(map(loop, seeds, task.orders))
    nets = [(each, keep_prob) for keep_prob in (1.0, settings.keep_prob) for each in loops]
    cohorts = cohorts_of(nets, trainer, loops[0].pipeline)
    ends = [end for some in map_cohorts(train, cohorts, monitor.stop_request) for end in some]
    if any(isinstance(end, DivergedError) for end in ends):
        raise InputError("The weights are no longer finite. Lower --config.learning_rate.")
    variables = jax.device_get([end.variables for end in ends])
    return [variables[: len(loops)], variables[len(loops) :]]
