"""What the comparisons between arms allow one to say."""

import numpy as np

from idsam.common.phrases import counted
from idsam.studies.formatting import percent, points
from idsam.studies.statistics import ALPHA
from idsam.studies.sweep.arms import BASELINE, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.caveats import caveats, unheld
from idsam.studies.sweep.comparisons import Comparison, Question, best_arms, compare, planned
from idsam.studies.sweep.results import Results
from idsam.workdir.records import Summary

SCENARIO_NAMES = {"full": "Full scenario", "tenth": "10% of the data, twice the epochs"}
_NEAR = 0.03


def verdict(results: Results) -> list[str]:
    """A few plain paragraphs, the primary comparison first."""
    if results.is_single_run:
        return [_single_run(results), *caveats(results)]
    scenarios = results.plan.scenarios
    prefixes = {
        name: f"{SCENARIO_NAMES[name]}. " if len(scenarios) > 1 else "" for name in scenarios
    }
    lines = [prefixes[name] + line for name in scenarios for line in _primary(results, name)]
    lines += [prefixes[name] + line for name in scenarios for line in _remarks(results, name)]
    if results.config["model"]["name"] == "ensnet":
        lines.append("The rates are those of EnsNet's trunk. Its heads keep 0.5 in every arm.")
    return [*lines, *caveats(results)]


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
    by_arm = (results.values(arm, "test_majority_accuracy") for arm in results.arms(scenario))
    first, *others = results.arms(scenario)
    means = [np.mean(scores) for scores in by_arm if scores]
    if all(arm.is_scored_like(first, "test") for arm in others):
        means = means[:1]
    scores = dict.fromkeys(f"{end(means):.2%}" for end in (min, max) if means)
    return [f"Always answering the commonest class scores {' to '.join(scores)}."] if scores else []


def _single_run(results: Results) -> str:
    sentences = ["No verdict: this is a single run."]
    [run] = results.outcomes
    if cut := results.cut(run.arm.scenario):
        sentences.append(f"It was cut short by max_steps, at {cut}.")
    if run.summary:
        sentences.append(f"It reached {_scores(run.summary)}.")
        sentences += _of_commonest_class(results, run.arm.scenario)
    return " ".join([*sentences, "To compare dropout rates over several seeds, use idsam sweep."])


def _primary(results: Results, scenario: str) -> list[str]:
    if cut := results.cut(scenario):
        # Dropout slows the first steps down, so the order of the arms may yet turn around.
        return [
            f"No verdict: max_steps cut the runs short, at {cut}. Every figure below is of "
            "partly trained models. Run the sweep again without max_steps to finish them."
        ]
    if (baseline := results.arm(scenario, BASELINE)) is None:
        return ["No verdict: the baseline is not among the arms."]
    if not results.plan.varied:
        return [_on_p_prime(results, scenario, baseline)]
    match planned(results, scenario):
        case []:
            return ["No verdict: the baseline is the only arm."]
        case [(question, comparison)]:
            what = f"Test accuracy with {question.subject} minus the baseline's"
            return [_judgement(question.subject, f"{what} ({baseline.roles[0]})", comparison)]
        case several:
            return _on_the_table(several, baseline)


def _on_p_prime(results: Results, scenario: str, baseline: Arm) -> str:
    if (primary := results.arm(scenario, PRIMARY)) is None:
        return "No verdict: p' at k=5 is not among the arms."
    if primary == baseline:
        return f"No verdict: p' at k=5 is the baseline, keep probability {primary.keep_prob:.2f}."
    # Each scenario is one more chance of a false claim, so they share the 5%.
    comparison = compare(results, [(primary, baseline)], ALPHA / len(results.plan.scenarios))
    what = f"Test accuracy at p' (k=5; {_rates(primary)}) minus the baseline's ({_rates(baseline)})"
    return _judgement("p'", what, comparison)


def _judgement(subject: str, what: str, comparison: Comparison) -> str:
    difference, obstacle = comparison.difference, comparison.obstacle
    if obstacle:
        facts = (
            f" {what} is {points(difference, with_interval=False)} points." if difference else ""
        )
        return f"No verdict: {obstacle.reason}.{facts}"
    assert difference
    facts = (
        f"{what} is {points(difference)} points, with its {_level(comparison)} interval over "
        f"{difference.count} paired seeds."
    )
    if difference.excludes_zero:
        return f"{subject} {comparison.outcome}. {facts}"
    return (
        f"Inconclusive: the difference is within the noise between seeds. {facts} The smallest "
        f"difference that this many seeds detect 80% of the time is "
        f"{100 * difference.detectable:.2f} points."
    )


def _on_the_table(asked: list[tuple[Question, Comparison]], baseline: Arm) -> list[str]:
    """What the table of a grid comes to: its arms, its main effects, and what has no verdict."""
    arms = [(question, each) for question, each in asked if not question.is_main_effect]
    effects = [(question, each) for question, each in asked if question.is_main_effect]
    lines = [
        f"Against the baseline ({baseline.roles[0]}): {_tally(arms, 'arm')} The table has each "
        f"difference, with its {_level(asked[0][1])} interval."
    ]
    if effects:
        lines.append(f"In the mean over the other fields: {_tally(effects, 'main effect')}")
    obstacles = dict.fromkeys(each.obstacle for _, each in asked if each.obstacle)
    return lines + [f"Where the table says '{brief}', {reason}." for brief, reason in obstacles]


def _tally(asked: list[tuple[Question, Comparison]], noun: str) -> str:
    clear, detectable = [], []
    for question, each in asked:
        if each.obstacle or not each.difference:
            continue
        if each.difference.excludes_zero:
            clear.append(f"{question.subject} {each.outcome}, by {points(each.difference)} points.")
        else:
            detectable.append(100 * each.difference.detectable)
    sentences = list(clear)
    if detectable:
        sizes = dict.fromkeys(f"{size:.2f}" for size in (min(detectable), max(detectable)))
        sentences.append(
            f"Inconclusive: {counted(len(detectable), noun)}, for which this many seeds detect "
            f"{' to '.join(sizes)} points 80% of the time."
        )
    if unjudged := len(asked) - len(clear) - len(detectable):
        sentences.append(f"No verdict: {counted(unjudged, noun)}.")
    return " ".join(sentences)


def _level(comparison: Comparison) -> str:
    return f"{100 * (1 - comparison.alpha):.4g}%"


def _remarks(results: Results, scenario: str) -> list[str]:
    remarks = unheld(results, scenario)
    primary, baseline = results.arm(scenario, PRIMARY), results.arm(scenario, BASELINE)
    if primary and baseline and 0 < abs(primary.keep_prob - baseline.keep_prob) < _NEAR:
        remarks.append(
            "p' and the baseline are nearly the same rate, so expect little between them."
        )
    no_dropout = results.arm(scenario, NO_DROPOUT)
    if primary is None and baseline and no_dropout and baseline != no_dropout:
        remarks += _in_place_of_p_prime(compare(results, [(baseline, no_dropout)]))
    match best_arms(results, scenario):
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


def _in_place_of_p_prime(comparison: Comparison) -> list[str]:
    if comparison.obstacle or not comparison.difference:
        return []
    [(baseline, _)] = comparison.pairs
    return [
        f"Exploratory: test accuracy at the baseline ({_rates(baseline)}) minus that with no "
        f"dropout is {points(comparison.difference)} points, with its 95% interval over "
        f"{comparison.difference.count} paired seeds."
    ]


def _mean_accuracy(results: Results, arm: Arm) -> str:
    values = results.values(arm, "test_accuracy")
    return f"{percent(values)}%" + (" (95% interval)" if len(values) > 1 else "")


def _rates(arm: Arm) -> str:
    return f"keep {arm.keep_prob:.2f}, drop {1 - arm.keep_prob:.2f}"
