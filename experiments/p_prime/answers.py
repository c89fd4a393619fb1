"""The study's comparisons, from the per-run results beside this file."""

import csv
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from idsam.studies.formatting import points
from idsam.studies.statistics import mean_of
from idsam.studies.sweep.arms import BASELINE, NO_DROPOUT, PRIMARY


@dataclass(frozen=True)
class Setting:
    roles: list[list[str]]  # By arm.
    keep_probs: np.ndarray  # By arm.
    validation: np.ndarray  # Accuracy by arm and seed, as is the next.
    test: np.ndarray

    def arm(self, role: str) -> int:
        return next(arm for arm, roles in enumerate(self.roles) if role in roles)

    @property
    def best_by_seed(self) -> np.ndarray:
        return self.keep_probs[self.validation.argmax(axis=0)]


def read_setting(name: str) -> Setting:
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8") as file:
        runs = list(csv.DictReader(file))
    if any(run["status"] != "finished" for run in runs):
        raise SystemExit(f"{name}.csv has unfinished runs. Start experiments/p_prime/run again.")
    num_seeds = len({run["seed"] for run in runs})

    def table(field: str) -> np.ndarray:
        # A report lists the arms seed by seed.
        return np.array([run[field] for run in runs]).reshape(num_seeds, -1).T

    return Setting(
        [label.split(", ") for label in table("arm")[:, 0]],
        table("keep_prob")[:, 0].astype(float),
        table("validation_accuracy").astype(float),
        table("test_accuracy").astype(float),
    )


def paired_answers(setting: Setting) -> dict[str, str]:
    best = int(setting.validation.mean(axis=1).argmax())

    def p_prime_minus(arm: int) -> str:
        return points(mean_of(setting.test[setting.arm(PRIMARY)] - setting.test[arm]))

    return {
        "Mean test accuracy at p'": f"{setting.test[setting.arm(PRIMARY)].mean():.2%}",
        "p' minus no dropout": p_prime_minus(setting.arm(NO_DROPOUT)),
        "p' minus the baseline": p_prime_minus(setting.arm(BASELINE)),
        "p' minus the best arm": p_prime_minus(best),
        "The best arm's keep probability": f"{setting.keep_probs[best]:.2f}",
        "Each seed's best": ", ".join(f"{keep:.2f}" for keep in setting.best_by_seed),
    }


def shift_of_the_best(cifar10: Setting, mnist: Setting) -> str:
    ours, theirs = cifar10.best_by_seed, mnist.best_by_seed
    # SciPy warns when every seed picks one arm. The other setting's spread then sets the interval.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    return f"{ours.mean() - theirs.mean():+.2f} ({low:+.2f} to {high:+.2f})"


if __name__ == "__main__":
    settings = read_setting("cifar10_wrn"), read_setting("mnist_ensnet")
    left, right = map(paired_answers, settings)
    print("| | CIFAR-10 | MNIST |\n|---|---|---|")
    for question in left:
        print(f"| {question} | {left[question]} | {right[question]} |")
    print(shift_of_the_best(*settings))
