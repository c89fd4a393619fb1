"""What a sweep, or a single run, has produced so far."""

import dataclasses
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError
from idsam.runs.fingerprints import Fingerprints
from idsam.studies.sweep.arms import Arm, Dimension
from idsam.studies.sweep.plan import Plan, read_base, read_plan
from idsam.workdir import records
from idsam.workdir.history import read_history
from idsam.workdir.records import Summary

CUT_SHORT = "cut short"  # By `max_steps`, before the end of the schedule.


@dataclass(frozen=True)
class Outcome:
    arm: Arm
    seed: int
    status: str  # "finished", "cut short", "diverged", "unfinished" or "not started".
    summary: Summary | None  # Only once finished or cut short.
    history: list[dict[str, float]]
    data: Fingerprints | None = None  # Of a finished run, in a sweep whose arms may read their own.

    @property
    def keep_prob(self) -> float | None:
        """Under a rule, the run's last. None until that is known."""
        if self.summary and not self.arm.is_a_rate:
            return self.summary.keep_prob
        return self.arm.overrides.get("dropout.keep_prob")


@dataclass(frozen=True)
class Results:
    config: dict[str, Any]
    plan: Plan
    outcomes: list[Outcome]

    @property
    def is_single_run(self) -> bool:
        return len(self.outcomes) == 1

    def finished(self, arm: Arm) -> dict[int, Summary]:
        """The runs that have a result, by seed."""
        return {
            each.seed: each.summary for each in self.outcomes if each.arm == arm and each.summary
        }

    def values(self, arm: Arm, field: str) -> list[float]:
        """By seed, or nothing if a run lacks the field: every mean is over the same seeds."""
        found = [getattr(summary, field) for summary in self.finished(arm).values()]
        return [] if None in found else found

    def keep_prob(self, arm: Arm) -> float | None:
        """The mean over the arm's runs."""
        known = [run.keep_prob for run in self.outcomes if run.arm == arm and run.keep_prob]
        return statistics.mean(known) if known else None

    def differences(self, arm: Arm, reference: Arm) -> list[float]:
        """In test accuracy, over the seeds that both have finished."""
        ours, theirs = self.test_accuracies(arm), self.test_accuracies(reference)
        return [ours[seed] - theirs[seed] for seed in sorted(ours.keys() & theirs.keys())]

    def resolution(self, arm: Arm) -> float:
        """The accuracy that one test example is worth."""
        return 1 / min(run.num_examples["test"] for run in self.finished(arm).values())

    def test_accuracies(self, arm: Arm) -> dict[int, float]:
        runs = self.finished(arm).items()
        return {seed: run.test_accuracy for seed, run in runs if run.test_accuracy is not None}

    def has_mixed_data(self, arm: Arm) -> bool:
        found = [run.data for run in self.outcomes if run.arm == arm and run.data]
        return not all(each.match(found[0].content, found[0].files) for each in found)

    def cut(self, scenario: str) -> str | None:
        """Where `max_steps` ended the scenario's runs, if it did."""
        for run in self.outcomes:
            if run.summary and run.status == CUT_SHORT and run.arm.scenario == scenario:
                return f"{run.summary.steps:,} of {run.summary.total_steps:,} steps"
        return None

    def arms(self, scenario: str) -> list[Arm]:
        return [arm for arm in self.plan.arms if arm.scenario == scenario]

    def arm(self, scenario: str, role: str) -> Arm | None:
        return next((arm for arm in self.arms(scenario) if role in arm.roles), None)


def read_results(folder: Path) -> Results:
    if (plan := read_plan(folder)) and (base := read_base(folder)):
        config = dataclasses.asdict(base[0])
        outcomes = [
            _outcome(arm.workdir(folder, seed), arm, seed, config) for arm, seed in plan.runs
        ]
        return Results(config, plan, outcomes)
    stored = records.read_run(folder)
    if stored is None:
        raise InputError(f"{folder} holds no sweep and no run. Give the --workdir of one.")
    config, resolved = dataclasses.asdict(stored.settings), stored.resolved
    finished = records.read_summary(folder)
    arm = Arm(config["scenario"], "run", {}, ("this run",))
    if finished and finished.keep_prob:
        arm = Arm.keeping(arm.scenario, finished.keep_prob, *arm.roles)
    dimensions: tuple[Dimension, ...] = ()
    if resolved.intrinsic_dimension is not None and resolved.p_prime is not None:
        k = config["id"]["k"]
        dimensions = (Dimension(arm.scenario, k, resolved.intrinsic_dimension, resolved.p_prime),)
    plan = Plan(resolved.data_fingerprint, dimensions, (arm,), (config["seed"],), ())
    return Results(config, plan, [_outcome(folder, arm, config["seed"], config)])


def _outcome(workdir: Path, arm: Arm, seed: int, config: dict[str, Any]) -> Outcome:
    summary, history = records.read_summary(workdir), read_history(workdir)
    if summary and summary.reached(arm.overrides.get("max_steps", config["max_steps"])):
        status = "finished" if summary.steps == summary.total_steps else CUT_SHORT
        return Outcome(arm, seed, status, summary, history, _data_of(workdir, arm))
    if records.read_divergence(workdir) is not None:
        return Outcome(arm, seed, "diverged", None, history)
    return Outcome(arm, seed, "unfinished" if history else "not started", None, history)


def _data_of(workdir: Path, arm: Arm) -> Fingerprints | None:
    if arm.is_a_rate or not (stored := records.read_run(workdir)):
        return None
    return Fingerprints(stored.resolved.data_fingerprint, stored.resolved.files_fingerprint)
