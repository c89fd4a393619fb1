"""What a reader must know beside a verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from idsam.studies.sweep.arms import BASELINE, Arm
from idsam.studies.sweep.plan import Plan
from idsam.studies.sweep.results import Results

_NOTABLE_RATIO = 1.05


def caveats(results: Results) -> list[str]:
    plan = results.plan
    return [*_of_runs(results), *plan.caveats, *_missing(results), *plan.left_out]


def foreseen(plan: Plan) -> Iterator[str]:
    """Those that are known before anything trains."""
    for scenario in plan.scenarios:
        arms = [arm for arm in plan.arms if arm.scenario == scenario]
        for baseline in (arm for arm in arms if BASELINE in arm.roles):
            if apart := [arm.label for arm in arms if not arm.is_scored_like(baseline, "test")]:
                yield (
                    "These arms have other test examples than the baseline, so their differences "
                    f"from it get no verdict: {'; '.join(apart)}."
                )
        yield from _unheld_fields((arm.derived for arm in arms), plan.varied)


def unheld(results: Results, scenario: str) -> list[str]:
    """What else differs between the arms, now that the rules have had their say."""
    by_arm = (arm.derived | _from_rules(results, arm) for arm in results.arms(scenario))
    return _unheld_fields(by_arm, results.plan.varied or ("dropout.keep_prob",))


def _unheld_fields(by_arm: Iterable[Mapping[str, float]], varied: tuple[str, ...]) -> list[str]:
    """`by_arm` has what each arm's unset fields came to."""
    values = defaultdict(list)
    for own in by_arm:
        for name, value in own.items():
            values[name].append(value)
    # To vary the rule is to vary the keep probability.
    intended = {*varied, *(["dropout.keep_prob"] if "dropout.rule" in varied else [])}
    spans = [
        f"{name} from {min(found):.3g} to {max(found):.3g}"
        for name, found in values.items()
        if name not in intended and max(found) > _NOTABLE_RATIO * min(found)
    ]
    if not spans:
        return []
    return [
        "More than the varied setting differs between the arms, since unset fields follow the "
        f"data or the run: {', '.join(spans)}. A difference is that of them all. To hold a field "
        "fixed, set it."
    ]


def _from_rules(results: Results, arm: Arm) -> dict[str, float]:
    """The last keep probability and the mean rho, where a rule chose them."""
    lines = (line for run in results.outcomes if run.arm == arm for line in run.history)
    rhos = [line["rho"] for line in lines if "rho" in line]
    found = {"sam.rho": float(np.mean(rhos))} if rhos else {}
    keep_prob = results.keep_prob(arm)
    return found | ({"dropout.keep_prob": keep_prob} if keep_prob else {})


def _of_runs(results: Results) -> list[str]:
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
