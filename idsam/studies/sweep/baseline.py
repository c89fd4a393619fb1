"""A baseline that the reader of a report chooses."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.studies.sweep.arms import BASELINE, Arm
from idsam.studies.sweep.results import Results
from idsam.studies.sweep.varying import arm_at, checked_values

_RATE_DIGITS = 3  # As the report prints a keep probability.
_CHOSEN_LATE = (
    "The baseline was chosen for this report. The chance of a false claim stays at 5% only if it "
    "was chosen without a look at the results."
)


def with_baseline(results: Results, values: Mapping[str, Any]) -> Results:
    """A varied field that `values` leaves out keeps its first value."""
    plan = results.plan
    fields = plan.varied or ("dropout.keep_prob",)
    if results.is_single_run or not set(values) <= set(fields):
        varies = "It is a single run" if results.is_single_run else f"It varies {listed(fields)}"
        raise InputError(f"The baseline names {listed(values)}. {varies}.")
    typed = checked_values({name: [value] for name, value in values.items()})
    wanted = {**plan.arms[0].overrides, **{name: value for name, [value] in typed.items()}}

    changed: dict[Arm, Arm] = {}
    for scenario in plan.scenarios:
        arms = results.arms(scenario)
        if not (chosen := next((arm for arm in arms if _has(arm, wanted)), None)):
            known = (arm.label_with_rate if arm.is_a_rate else arm.roles[0] for arm in arms)
            raise InputError(
                f"No arm has {arm_at(scenario, wanted).label}. The arms are: {'; '.join(known)}."
            )
        if BASELINE not in chosen.roles or wanted in chosen.same_as:
            changed |= {arm: _demoted(arm) for arm in arms if BASELINE in arm.roles}
            changed[chosen] = _promoted(chosen, wanted)
    plan = dataclasses.replace(
        plan,
        arms=tuple(changed.get(arm, arm) for arm in plan.arms),
        caveats=(*plan.caveats, _CHOSEN_LATE) if changed else plan.caveats,
    )
    runs = [dataclasses.replace(run, arm=changed.get(run.arm, run.arm)) for run in results.outcomes]
    return Results(results.config, plan, runs)


def _has(arm: Arm, wanted: Mapping[str, Any]) -> bool:
    if not arm.is_a_rate:
        return wanted in arm.cells
    keep_prob = wanted["dropout.keep_prob"] or math.nan
    return round(arm.keep_prob, _RATE_DIGITS) == round(keep_prob, _RATE_DIGITS)


def _demoted(arm: Arm) -> Arm:
    roles = tuple(role for role in arm.roles if role != BASELINE)
    return dataclasses.replace(arm, roles=roles or ("the config's rate",))


def _promoted(arm: Arm, wanted: Mapping[str, Any]) -> Arm:
    """Of several equal runs, the one that was named leads, since main effects start from it."""
    if arm.is_a_rate:
        return dataclasses.replace(arm, roles=(*arm.roles, BASELINE))
    others = tuple(cell for cell in arm.cells if cell != wanted)
    roles = arm_at(arm.scenario, wanted).label, BASELINE
    return dataclasses.replace(arm, overrides=wanted, same_as=others, roles=roles)
