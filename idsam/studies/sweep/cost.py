"""What is left of a sweep: its steps and, on request, their time and memory."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import jax

from idsam.common.compilation import cached_compilation
from idsam.common.phrases import counted, duration
from idsam.common.sizes import format_bytes, peak_memory_bytes
from idsam.config.defaults import Overrides
from idsam.config.settings import SEARCH, Settings
from idsam.runs import search
from idsam.runs.assembly import total_steps_for
from idsam.runs.preparation import Job, PreparedRun, prepare_run
from idsam.runs.rehearsal import rehearse, seconds_of
from idsam.runs.rounds import held_bytes, program_of, round_size
from idsam.runs.run_data import load_run_data
from idsam.runs.whole_data import LastRead
from idsam.workdir.checkpoint_folders import latest_step


@dataclass(frozen=True)
class SweepCost:
    """Of the runs that are not over. The last three are None unless they were estimated."""

    runs: int
    steps: int
    seconds: float | None = None
    memory_bytes: int | None = None  # The process's peak.
    device_bytes: int | None = None  # An accelerator's.

    def __str__(self) -> str:
        text = f"To do: {counted(self.runs, 'run')}, with {counted(self.steps, 'step')} in all."
        if self.seconds is None or self.memory_bytes is None:
            return text
        memory = f"{format_bytes(self.memory_bytes)} of memory"
        if self.device_bytes:
            memory += f", and {format_bytes(self.device_bytes)} on the device"
        return f"{text} Here that takes about {duration(self.seconds)} and {memory}."


class _Share(NamedTuple):
    """One arm's part of the work."""

    example: PreparedRun
    trainings: int
    steps: int
    preparing_seconds: float


@cached_compilation()
def sweep_cost(arms: Sequence[tuple[Settings, Sequence[Path]]], estimate: bool) -> SweepCost:
    """Each arm is the settings of one of its runs, and the directories of those that are left."""
    last_read, steps, by_program = LastRead(), 0, defaultdict(list)
    for settings, folders in arms:
        trainings, begun = len(folders), folders
        if settings.rule == SEARCH:
            settings = search.trial_settings(search.with_validation_split(settings), keep_prob=1)
            trainings *= search.NUM_TRIALS
            begun = [trial for folder in folders for trial in search.begun_trials(folder)]
        data = load_run_data(settings, last_read=last_read)
        total = total_steps_for(settings, data.model, len(data.train))
        left = trainings * min(settings.max_steps or total, total) - sum(map(latest_step, begun))
        steps += left
        if estimate:
            job = Job(folders[0], settings, Overrides(()), data)
            run = dataclasses.replace(prepare_run(job), start=0)
            preparing_seconds = seconds_of(prepare_run, job)  # A search is now in the cache.
            by_program[program_of(run)].append(_Share(run, trainings, left, preparing_seconds))
    cost = SweepCost(sum(len(folders) for _, folders in arms), steps)
    return _estimated(cost, by_program.values()) if by_program else cost


def _estimated(cost: SweepCost, programs: Iterable[list[_Share]]) -> SweepCost:
    seconds, waiting_bytes = 0.0, 0
    for shares in programs:
        run, trainings = shares[0].example, sum(share.trainings for share in shares)
        pace = rehearse(run, trainings)
        seconds += pace.compilation + sum(
            share.steps * pace.per_step + share.trainings * (share.preparing_seconds + pace.per_run)
            for share in shares
        )
        # The rehearsal's copies share their data, and a round's runs do not.
        waiting_bytes = max(waiting_bytes, (min(trainings, round_size(run)) - 1) * held_bytes(run))
    on_device = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return dataclasses.replace(
        cost,
        seconds=seconds,
        memory_bytes=peak_memory_bytes() + waiting_bytes,
        device_bytes=on_device and on_device + waiting_bytes,
    )
