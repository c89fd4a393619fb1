"""What runs will cost, from a few real steps that leave no trace."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax

from idsam.common.progress import progress
from idsam.runs.preparation import PreparedRun
from idsam.runs.rounds import round_size
from idsam.runs.run import explaining_memory, starting_state
from idsam.runs.scoring import score_splits
from idsam.training.interruption import Monitor
from idsam.training.loop import Intervals, Loop, train_together
from idsam.training.saving import copy_to_host
from idsam.training.side_by_side import cohorts_of, map_cohorts, programs_at_once
from idsam.training.state import TrainState
from idsam.training.stopwatch import Stopwatch
from idsam.workdir import checkpoints

_SECONDS = 3  # Of steps that are timed, unless the fewest take longer.
_FEWEST_STEPS = 3


class Pace(NamedTuple):
    """In seconds. Runs that go side by side each have their share of the time."""

    compilation: float
    per_step: float
    per_run: float  # Its evaluations and its last checkpoint.


def rehearse(run: PreparedRun, num_runs: int) -> Pace:
    """Take the first steps of a new run, with as many copies of it as would train at once."""
    # With weights that stand still, a high learning rate cannot end the timing.
    hyper = run.hyper._replace(learning_rate=0 * run.hyper.learning_rate)
    copies = range(min(num_runs, round_size(run)))
    sizes = list(map(len, cohorts_of(copies, run.trainer, run.pipeline)))[: programs_at_once()]
    every = Intervals(run.record.settings.log_every_steps)
    loop = Loop(run.trainer, hyper, run.pipeline, every, Stopwatch(1, 0))

    def seconds_up_to(stop: int) -> float:
        def train(states: list[TrainState]) -> Any:
            return train_together([loop] * len(states), states, stop, monitor)

        cohorts = jax.block_until_ready([[starting_state(run) for _ in range(n)] for n in sizes])
        return seconds_of(map_cohorts, train, cohorts, monitor.stop_request)

    with explaining_memory(), progress(None, "Timing", unit="step") as bar:
        monitor = Monitor.of(bar)
        compilation = seconds_of(seconds_up_to, 1)
        compilation += seconds_of(score_splits, run, starting_state(run))
        steps = min(_FEWEST_STEPS, run.stop)
        # What a start costs is lost in a longer stretch.
        while (seconds := seconds_up_to(steps)) < _SECONDS / 2 and steps < run.stop:
            steps = min(round(steps * _SECONDS / seconds), run.stop)
        per_run = _seconds_beside_steps(run, starting_state(run))
    return Pace(compilation, seconds / steps / sum(sizes), per_run)


def _seconds_beside_steps(run: PreparedRun, state: TrainState) -> float:
    share = run.stop / run.record.resolved.total_steps
    evaluations = max(1, share * run.record.settings.eval.times)
    on_host = copy_to_host(state)
    with tempfile.TemporaryDirectory() as folder:
        saving = seconds_of(checkpoints.save, Path(folder), on_host, {})
    return evaluations * seconds_of(score_splits, run, state) + saving


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    began = time.monotonic()
    function(*arguments)
    return time.monotonic() - began
