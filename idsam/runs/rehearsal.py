"""What runs will cost, from a few real steps that leave no trace."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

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
    """Take steps with as many copies of a new run as would train at once."""
    # With weights that stand still, no copy can diverge and end the timing.
    hyper = run.hyper._replace(learning_rate=0 * run.hyper.learning_rate)
    copies = range(min(num_runs, round_size(run)))
    sizes = list(map(len, cohorts_of(copies, run.trainer, run.pipeline)))[: programs_at_once()]
    every = Intervals(run.record.settings.log_every_steps)
    loop = Loop(run.trainer, hyper, run.pipeline, every, Stopwatch(1, 0))
    cohorts: list[Any] = []

    def begin() -> None:
        cohorts[:] = [[starting_state(run) for _ in range(size)] for size in sizes]

    def train_to(stop: int) -> None:
        def train(states: list[TrainState]) -> Any:
            return train_together([loop] * len(states), states, stop, monitor)

        cohorts[:] = map_cohorts(train, cohorts, monitor.stop_request)

    with explaining_memory(), progress(None, "Timing", unit="step") as bar:
        monitor = Monitor.of(bar)
        compilation = seconds_of(begin) + seconds_of(train_to, 1)
        compilation += seconds_of(score_splits, run, cohorts[0][0])
        step, count, seconds = 1, _FEWEST_STEPS, 0.0
        while seconds < _SECONDS / 2:  # What a start costs is lost in a longer stretch.
            count = round(count * _SECONDS / seconds) if seconds else count
            step += count
            seconds = seconds_of(train_to, step)
        per_run = _seconds_beside_steps(run, cohorts[0][0])
    return Pace(compilation, seconds / count / sum(sizes), per_run)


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
