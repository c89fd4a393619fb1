"""The comparisons between arms, and what they allow one to say."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from idsam.studies.formatting import percent, points
from idsam.studies.statistics import ALPHA, Mean, mean_of
from idsam.studies.sweep.plan import BASELINE, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.results import Results

SCENARIO_NAMES = {"full": "Full scenario", "tenth": "10% of the data, twice the epochs"}
_NEAR = 0.03


@dataclass(frozen=True)
class Comparison:
    arm: Arm
    reference: Arm
    difference: Mean


def compare(results: Results, arm: Arm, reference: Arm, alpha: float = ALPHA) -> Comparison | None:
    if not (differences := results.differences(arm, reference)):
        return None
    resolution = 1 / next(iter(results.finished(arm).values())).num_examples["test"]
    return Comparison(arm, reference, mean_of(differences, alpha, resolution))


def exploratory(results: Results, scenario: str) -> list[Comparison]:
    """p' against no dropout and against the best arm, and the other arms against the baseline."""
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    pairs = [(primary, results.arm(scenario, NO_DROPOUT)), (primary, best_arm(results, scenario))]
    pairs += [(arm, baseline) for arm in results.arms(scenario)]
    found = (
        compare(results, arm, reference)
        for arm, reference in dict.fromkeys(pairs)
        if arm and reference and arm != reference and (arm, reference) != (primary, baseline)
    )
    return [comparison for comparison in found if comparison]


def best_arm(results: Results, scenario: str) -> Arm | None:
    """The arm with the best validation accuracy, over the seeds that every candidate has."""
    runs = {arm: results.finished(arm) for arm in results.arms(scenario)}
    runs = {arm: by_seed for arm, by_seed in runs.items() if by_seed}
    if len(runs) < 2 or not (seeds := set.intersection(*map(set, runs.values()))):
        return None
    return max(
        runs, key=lambda arm: np.mean([runs[arm][s].validation_accuracy or 0 for s in seeds])
    )


def verdict(results: Results) -> list[str]:
    """A few plain paragraphs, the primary comparison first."""
    if len(results.outcomes) == 1:
        run = results.outcomes[0]
        score = f" Its test accuracy is {run.summary.test_accuracy:.2%}." if run.summary else ""
        advice = "To compare dropout rates over several seeds, use idsam sweep."
        return [f"No verdict: this is a single run.{score} {advice}", *_missing(results)]
    scenarios = results.plan.scenarios
    prefixes = {
        name: f"{SCENARIO_NAMES[name]}. " if len(scenarios) > 1 else "" for name in scenarios
    }
    # Each scenario is one more chance of a false claim, so they share the 5%.
    lines = [prefixes[name] + _primary(results, name, ALPHA / len(scenarios)) for name in scenarios]
    lines += [prefixes[name] + line for name in scenarios for line in _remarks(results, name)]
    if results.config["model"]["name"] == "ensnet":
        lines.append("The rates are those of EnsNet's trunk. Its heads keep 0.5 in every arm.")
    return [*lines, *_missing(results), *results.plan.left_out]


def _primary(results: Results, scenario: str, alpha: float) -> str:
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    if primary is None or baseline is None:
        return "No verdict: p' at k=5 is not among the arms."
    if primary == baseline:
        return f"No verdict: p' at k=5 is the baseline, keep probability {primary.keep_prob:.2f}."
    comparison = compare(results, primary, baseline, alpha)
    if comparison is None:
        return "No verdict: no seed has finished both p' at k=5 and the baseline."
    difference = comparison.difference
    facts = (
        f"Test accuracy at p' (k=5; {_rates(primary)}) minus the baseline's ({_rates(baseline)}) "
        f"is {points(difference)} points"
    )
    if difference.count < 2:
        return f"No verdict: one seed cannot tell a gain from noise. {facts}."
    facts += f", with its {100 * (1 - alpha):g}% interval over {difference.count} paired seeds."
    if difference.excludes_zero:
        return f"p' {'helped' if difference.value > 0 else 'hurt'}. {facts}"
    return (
        f"Inconclusive: the difference is within the noise between seeds. {facts} The smallest "
        f"difference that this many seeds detect 80% of the time is "
        f"{100 * difference.detectable:.2f} points."
    )


def _remarks(results: Results, scenario: str) -> list[str]:
    remarks = []
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    if primary and baseline and 0 < abs(primary.keep_prob - baseline.keep_prob) < _NEAR:
        remarks.append(
            "p' and the baseline are nearly the same rate, so expect little between them."
        )
    if best := best_arm(results, scenario):
        remarks.append(
            f"Best on the validation split (exploratory): {best.label} ({_rates(best)}), with a "
            f"test accuracy of {percent(results.values(best, 'test_accuracy'))}%."
        )
    return remarks


def _missing(results: Results) -> list[str]:
    counts = Counter(each.status for each in results.outcomes if each.status != "finished")
    if not counts:
        return []
    listing = ", ".join(f"{count} {status}" for status, count in counts.items())
    notes = [f"Missing from the {len(results.outcomes)} planned: {listing}."]
    if counts.keys() - {"diverged"}:
        notes.append("These figures are provisional.")
    if "diverged" in counts:
        notes.append("Diverged runs are left out, which flatters their arms.")
    return [" ".join(notes)]


def _rates(arm: Arm) -> str:
    return f"keep {arm.keep_prob:.2f}, drop {1 - arm.keep_prob:.2f}"
