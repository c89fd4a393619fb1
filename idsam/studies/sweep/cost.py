"""What is left of a sweep: its steps and, on request, their time and memory."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jax

from idsam.common.compilation import cached_compilation
from idsam.common.phrases import counted, duration
from idsam.common.sizes import format_bytes, peak_memory_bytes
from idsam.config.defaults import Overrides
from idsam.config.settings import SEARCH, Settings
from idsam.runs import search
from idsam.runs.assembly import total_steps_for
from idsam.runs.preparation import Job, PreparedRun, prepare_run, preprocess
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


@dataclass
class _Work:
    """That of the arms which have one program, and so one pace."""

    example: PreparedRun
    preparing_seconds: float
    is_a_search: bool
    trainings: int = 0
    steps: int = 0


@cached_compilation()
def sweep_cost(
    arms: Sequence[tuple[Settings, Sequence[Path]]], estimate: bool, last_read: LastRead
) -> SweepCost:
    """Each arm is the settings of one of its runs, and the directories of those that are left."""
    steps = 0
    by_program: dict[Hashable, _Work] = {}
    for settings, folders in arms:
        trainings, begun = len(folders), folders
        if is_a_search := settings.rule == SEARCH:
            settings = search.trial_settings(search.with_validation_split(settings), keep_prob=1)
            trainings *= search.NUM_TRIALS
            begun = [trial for folder in folders for trial in search.begun_trials(folder)]
        data = load_run_data(settings, last_read=last_read)
        total = total_steps_for(settings, data.model, len(data.train))
        left = trainings * min(settings.max_steps or total, total) - sum(map(latest_step, begun))
        steps += left
        if estimate:
            job = Job(folders[0], settings, Overrides(()), data)
            preprocessed = preprocess(job)
            run = dataclasses.replace(prepare_run(job, preprocessed), start=0)
            preparing_seconds = seconds_of(prepare_run, job, preprocessed)  # Without the search.
            first = _Work(run, preparing_seconds, is_a_search)
            work = by_program.setdefault((program_of(run), is_a_search), first)
            work.trainings += trainings
            work.steps += left
    cost = SweepCost(sum(len(folders) for _, folders in arms), steps)
    return _estimated(cost, by_program.values()) if by_program else cost


def _estimated(cost: SweepCost, programs: Iterable[_Work]) -> SweepCost:
    seconds, waiting_bytes = 0.0, 0
    for work in programs:
        at_once = len(search.FIRST_TRIALS) if work.is_a_search else work.trainings
        pace = rehearse(work.example, at_once)
        beside_steps = work.trainings * (work.preparing_seconds + pace.per_run)
        seconds += pace.compilation + work.steps * pace.per_step + beside_steps
        # The rehearsal's copies share their data, and a round's runs do not.
        others = min(at_once, round_size(work.example)) - 1
        waiting_bytes = max(waiting_bytes, others * held_bytes(work.example))
    on_device = (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return dataclasses.replace(
        cost,
        seconds=seconds,
        memory_bytes=peak_memory_bytes() + waiting_bytes,
        device_bytes=on_device and on_device + waiting_bytes,
    )
