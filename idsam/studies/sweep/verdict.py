"""The comparisons between arms, and what they allow one to say."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from idsam.studies.formatting import percent, points
from idsam.studies.statistics import ALPHA, Mean, mean_of
from idsam.studies.sweep.arms import BASELINE, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.results import CUT_SHORT, Results
from idsam.workdir.records import Summary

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
    return Comparison(arm, reference, mean_of(differences, alpha, results.resolution(arm)))


def exploratory(results: Results, scenario: str) -> list[Comparison]:
    """p' against no dropout and against the best arm, and the other arms against the baseline.

    With `--vary` the verdict has those against the baseline, so the rest meet the best arm here.
    """
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    pairs = [(primary, results.arm(scenario, NO_DROPOUT)), (primary, best_arm(results, scenario))]
    common = best_arm(results, scenario) if results.plan.varied else baseline
    pairs += [(arm, common) for arm in results.arms(scenario)]
    found = (
        compare(results, arm, reference)
        for arm, reference in dict.fromkeys(pairs)
        if arm and reference and arm != reference and (arm, reference) != (primary, baseline)
    )
    return [comparison for comparison in found if comparison]


def best_arm(results: Results, scenario: str) -> Arm | None:
    return next(iter(_best_arms(results, scenario)), None)


def _best_arms(results: Results, scenario: str) -> list[Arm]:
    """Those with the best validation accuracy, over the seeds that every candidate has."""
    runs = {arm: results.finished(arm) for arm in results.arms(scenario)}
    runs = {arm: runs[arm] for arm in runs if results.values(arm, "validation_accuracy")}
    if len(runs) < 2 or not (seeds := set.intersection(*map(set, runs.values()))):
        return []
    accuracies = {
        arm: np.mean([by_seed[seed].validation_accuracy or 0 for seed in seeds])
        for arm, by_seed in runs.items()
    }
    best = max(accuracies.values())
    return [arm for arm, accuracy in accuracies.items() if math.isclose(accuracy, best)]


def verdict(results: Results) -> list[str]:
    """A few plain paragraphs, the primary comparison first."""
    if results.is_single_run:
        return [_single_run(results), *_caveats(results), *_missing(results)]
    scenarios = results.plan.scenarios
    prefixes = {
        name: f"{SCENARIO_NAMES[name]}. " if len(scenarios) > 1 else "" for name in scenarios
    }
    # Each scenario is one more chance of a false claim, so they share the 5%.
    alpha = ALPHA / len(scenarios)
    lines = [prefixes[name] + line for name in scenarios for line in _primary(results, name, alpha)]
    lines += [prefixes[name] + line for name in scenarios for line in _remarks(results, name)]
    if results.config["model"]["name"] == "ensnet":
        lines.append("The rates are those of EnsNet's trunk. Its heads keep 0.5 in every arm.")
    return [*lines, *_caveats(results), *_missing(results), *results.plan.left_out]


def _scores(run: Summary) -> str:
    if run.test_accuracy is None:
        return f"training accuracy {run.train_accuracy:.2%} (there is no test split)"
    text = f"test accuracy {run.test_accuracy:.2%}"
    if run.test_balanced_accuracy is not None:
        text += f" (balanced {run.test_balanced_accuracy:.2%})"
    if run.test_accuracy_interval:
        low, high = run.test_accuracy_interval
        text += f", with a 95% interval of {low:.1%} to {high:.1%}"
    return text


def _of_commonest_class(results: Results, scenario: str) -> list[str]:
    """The score that any arm must beat to have learnt something."""
    scores = results.values(results.arms(scenario)[0], "test_majority_accuracy")
    return [f"Always answering the commonest class scores {np.mean(scores):.2%}."] if scores else []


def _single_run(results: Results) -> str:
    sentences = ["No verdict: this is a single run."]
    [run] = results.outcomes
    if cut := _cut(results, run.arm.scenario):
        sentences.append(f"It was cut short by max_steps, at {cut}.")
    if run.summary:
        sentences.append(f"It reached {_scores(run.summary)}.")
        sentences += _of_commonest_class(results, run.arm.scenario)
    return " ".join([*sentences, "To compare dropout rates over several seeds, use idsam sweep."])


def _cut(results: Results, scenario: str) -> str | None:
    """Where `max_steps` ended the scenario's runs, if it did."""
    for run in results.outcomes:
        if run.summary and run.status == CUT_SHORT and run.arm.scenario == scenario:
            return f"{run.summary.steps:,} of {run.summary.total_steps:,} steps"
    return None


def _primary(results: Results, scenario: str, alpha: float) -> list[str]:
    if cut := _cut(results, scenario):
        # Dropout slows the first steps down, so the order of the arms may yet turn around.
        return [
            f"No verdict: max_steps cut the runs short, at {cut}. Every figure below is of "
            "partly trained models. Run the sweep again without max_steps to finish them."
        ]
    if results.plan.varied:
        return _on_each_arm(results, scenario, alpha)
    return [_on_p_prime(results, scenario, alpha)]


def _on_each_arm(results: Results, scenario: str, alpha: float) -> list[str]:
    """Each arm is one more chance of a false claim, so they share `alpha`."""
    baseline = results.arm(scenario, BASELINE)
    others = [arm for arm in results.arms(scenario) if arm != baseline]
    if baseline is None:
        return ["No verdict: the baseline is not among the arms."]
    if not others:
        return ["No verdict: the baseline is the only arm."]

    def on_arm(arm: Arm) -> str:
        comparison = compare(results, arm, baseline, alpha / len(others))
        if comparison is None:
            return f"No verdict: no seed has finished both {arm.label} and the baseline."
        what = f"Test accuracy with {arm.label} minus the baseline's ({baseline.roles[0]})"
        return _judgement(arm.label, what, comparison.difference, alpha / len(others))

    return list(map(on_arm, others))


def _on_p_prime(results: Results, scenario: str, alpha: float) -> str:
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    if primary is None:
        return "No verdict: p' at k=5 is not among the arms."
    if baseline is None:
        return "No verdict: the baseline is not among the arms."
    if primary == baseline:
        return f"No verdict: p' at k=5 is the baseline, keep probability {primary.keep_prob:.2f}."
    comparison = compare(results, primary, baseline, alpha)
    if comparison is None:
        return "No verdict: no seed has finished both p' at k=5 and the baseline."
    what = f"Test accuracy at p' (k=5; {_rates(primary)}) minus the baseline's ({_rates(baseline)})"
    return _judgement("p'", what, comparison.difference, alpha)


def _judgement(subject: str, what: str, difference: Mean, alpha: float) -> str:
    facts = f"{what} is {points(difference)} points"
    if difference.count < 2:
        return f"No verdict: one seed cannot tell a gain from noise. {facts}."
    facts += f", with its {100 * (1 - alpha):.4g}% interval over {difference.count} paired seeds."
    if difference.excludes_zero:
        return f"{subject} {'helped' if difference.value > 0 else 'hurt'}. {facts}"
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
    no_dropout = results.arm(scenario, NO_DROPOUT)
    if primary is None and baseline and no_dropout and baseline != no_dropout:
        remarks += _in_place_of_p_prime(compare(results, baseline, no_dropout))
    match _best_arms(results, scenario):
        case [best]:
            rates = f" ({_rates(best)})" if best.is_a_rate else ""
            remarks.append(
                f"Best on the validation split (exploratory): {best.label}{rates}, "
                f"with a test accuracy of {_mean_accuracy(results, best)}."
            )
        case [_, *_] as tied:
            listing = "; ".join(arm.label_with_rate for arm in tied)
            remarks.append(f"No arm is best on the validation split. These are tied: {listing}.")
    return remarks + _of_commonest_class(results, scenario)


def _in_place_of_p_prime(comparison: Comparison | None) -> list[str]:
    if comparison is None or comparison.difference.count < 2:
        return []
    return [
        f"Exploratory: test accuracy at the baseline ({_rates(comparison.arm)}) minus that with no "
        f"dropout is {points(comparison.difference)} points, with its 95% interval over "
        f"{comparison.difference.count} paired seeds."
    ]


def _mean_accuracy(results: Results, arm: Arm) -> str:
    values = results.values(arm, "test_accuracy")
    return f"{percent(values)}%" + (" (95% interval)" if len(values) > 1 else "")


def _caveats(results: Results) -> list[str]:
    """What qualifies the runs' scores. One that holds only for some arms names them."""
    arms_of: dict[str, dict[Arm, None]] = defaultdict(dict)
    finished = [(run.arm, run.summary) for run in results.outcomes if run.summary]
    for arm, summary in finished:
        for caveat in summary.caveats:
            arms_of[caveat][arm] = None
    every_arm = {arm for arm, _ in finished}
    return [
        caveat
        if arms.keys() == every_arm
        else f"With {'; '.join(dict.fromkeys(arm.label for arm in arms))}: {caveat}"
        for caveat, arms in arms_of.items()
    ]


def _missing(results: Results) -> list[str]:
    counts = Counter(each.status for each in results.outcomes if each.summary is None)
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
