"""Differences between arms, paired by seed, and what stands in the way of judging one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from idsam.config.fields import as_text
from idsam.studies.statistics import ALPHA, Mean, mean_of
from idsam.studies.sweep.arms import BASELINE, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.grid import lines_along
from idsam.studies.sweep.results import Results

Pair = tuple[Arm, Arm]  # An arm, and its reference.


class Obstacle(NamedTuple):
    """Why a difference gets no verdict."""

    brief: str
    reason: str


NO_SEED = Obstacle("no seed", "no seed has finished on both sides")
CUT = Obstacle("cut short", "max_steps cut the runs short")
ONE_SEED = Obstacle("one seed", "one seed cannot tell a gain from noise")
OTHER_EXAMPLES = Obstacle(
    "other test examples",
    "the two sides are scored on other test examples, and one set may simply be easier",
)
UNKNOWN_EXAMPLES = Obstacle(
    "unknown test examples",
    "an earlier release did not record the arms' test examples. To record them, repeat the "
    "sweep's command, which trains no finished run again",
)
MIXED_DATA = Obstacle("mixed data", "an arm's data changed between its seeds")
SAME_SCORES = Obstacle(
    "identical scores", "the losses are identical in every seed, so the setting never acted"
)


@dataclass(frozen=True)
class Comparison:
    """The mean difference in test accuracy over some pairs. One pair, but for a main effect."""

    pairs: Sequence[Pair]
    difference: Mean | None
    obstacle: Obstacle | None
    alpha: float

    @property
    def outcome(self) -> str:
        if self.obstacle or not self.difference:
            return f"no verdict: {(self.obstacle or NO_SEED).brief}"
        if self.difference.excludes_zero:
            return "helped" if self.difference.value > 0 else "hurt"
        return "inconclusive"


class Question(NamedTuple):
    """An arm against the baseline or, if it leaves fields open, a main effect."""

    values: Mapping[str, Any]
    pairs: list[Pair]
    is_main_effect: bool = False

    @property
    def subject(self) -> str:
        return " ".join(f"{name}={as_text(value)}" for name, value in self.values.items())


def compare(results: Results, pairs: Sequence[Pair], alpha: float = ALPHA) -> Comparison:
    arms = {arm for pair in pairs for arm in pair}
    accuracies = {arm: results.test_accuracies(arm) for arm in arms}
    seeds = sorted(set.intersection(*map(set, accuracies.values())))
    if not seeds:
        return Comparison(pairs, None, NO_SEED, alpha)
    differences = [
        np.mean([accuracies[arm][seed] - accuracies[other][seed] for arm, other in pairs])
        for seed in seeds
    ]
    resolution = max(map(results.resolution, arms)) / math.sqrt(len(pairs))
    difference = mean_of(np.array(differences), alpha, resolution)
    return Comparison(pairs, difference, _obstacle(results, pairs, seeds), alpha)


def _obstacle(results: Results, pairs: Sequence[Pair], seeds: Sequence[int]) -> Obstacle | None:
    def losses(arm: Arm) -> list[tuple[float | None, float]]:
        runs = results.finished(arm)
        return [(runs[seed].test_loss, runs[seed].train_loss) for seed in seeds]

    alike = {arm.is_scored_like(other, "test") for arm, other in pairs}
    if alike != {True}:
        return OTHER_EXAMPLES if False in alike else UNKNOWN_EXAMPLES
    if any(results.has_mixed_data(arm) for pair in pairs for arm in pair):
        return MIXED_DATA
    if results.cut(pairs[0][0].scenario):
        return CUT
    if all(losses(arm) == losses(other) for arm, other in pairs):
        return SAME_SCORES
    return ONE_SEED if len(seeds) < 2 else None


def planned(results: Results, scenario: str) -> list[tuple[Question, Comparison]]:
    """All that a sweep with `--vary` asks. Each is a chance of a false claim, so they share 5%."""
    if (baseline := results.arm(scenario, BASELINE)) is None:
        return []
    others = [arm for arm in results.arms(scenario) if arm != baseline]
    questions = [Question(arm.overrides, [(arm, baseline)]) for arm in others]
    questions += _main_effects(results.arms(scenario), baseline)
    alpha = ALPHA / len(results.plan.scenarios) / max(1, len(questions))
    return [(question, compare(results, question.pairs, alpha)) for question in questions]


def _main_effects(arms: Sequence[Arm], baseline: Arm) -> Iterator[Question]:
    """Each value against the baseline's, in the mean over the other fields' values."""
    for field, first in baseline.overrides.items():
        lines = [line for line in lines_along(field, arms) if first in line]
        for value in dict.fromkeys(value for line in lines for value in line if value != first):
            pairs = [(line[value], line[first]) for line in lines if value in line]
            if len(pairs) > 1:
                yield Question({field: value}, pairs, is_main_effect=True)


def exploratory(results: Results, scenario: str) -> list[Comparison]:
    """p' against no dropout and against the best arm, and the other arms against the baseline.

    With `--vary` the verdict has those against the baseline, so the rest meet the best arm here.
    """
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    pairs = [(primary, results.arm(scenario, NO_DROPOUT)), (primary, best_arm(results, scenario))]
    common = best_arm(results, scenario) if results.plan.varied else baseline
    pairs += [(arm, common) for arm in results.arms(scenario)]
    found = (
        compare(results, [(arm, reference)])
        for arm, reference in dict.fromkeys(pairs)
        if arm and reference and arm != reference and (arm, reference) != (primary, baseline)
    )
    return [each for each in found if each.obstacle in (None, ONE_SEED, CUT)]


def best_arm(results: Results, scenario: str) -> Arm | None:
    return next(iter(best_arms(results, scenario)), None)


def best_arms(results: Results, scenario: str) -> list[Arm]:
    """Those with the best validation accuracy, over the seeds that every candidate has.

    There are none unless the candidates share their validation examples.
    """
    runs = {arm: results.finished(arm) for arm in results.arms(scenario)}
    runs = {arm: runs[arm] for arm in runs if results.values(arm, "validation_accuracy")}
    if len(runs) < 2 or not (seeds := set.intersection(*map(set, runs.values()))):
        return []
    first, *others = runs
    if not all(arm.is_scored_like(first, "validation") for arm in others):
        return []
    accuracies = {
        arm: np.mean([by_seed[seed].validation_accuracy or 0 for seed in seeds])
        for arm, by_seed in runs.items()
    }
    best = max(accuracies.values())
    return [arm for arm, accuracy in accuracies.items() if math.isclose(accuracy, best)]
