"""The one table of a sweep with `--vary`: each arm against the baseline, then the main effects."""

from collections.abc import Iterator

import numpy as np

from idsam.config.fields import as_text
from idsam.studies.formatting import percent, points
from idsam.studies.page import TextTable
from idsam.studies.sweep.arms import BASELINE, Arm
from idsam.studies.sweep.comparisons import Comparison, planned
from idsam.studies.sweep.results import Results

_AVERAGED = "(mean)"
_OF_THE_RULE = {"Dimension": ("intrinsic_dimension", ".1f"), "p'": ("p_prime", ".3f")}
_DIFFERENCE = "Difference (points)"

Row = dict[str, str]


def grid_table(results: Results) -> TextTable:
    """A column that no row fills is left out."""
    scenarios = results.plan.scenarios
    rows = [{"Scenario": name} | row for name in scenarios for row in _rows(results, name)]
    columns = (*results.plan.varied, "Keep", *_OF_THE_RULE, "Seeds", "Test", "Balanced")
    filled = [name for name in (*columns, _DIFFERENCE, "Verdict") if any(name in r for r in rows)]
    header = ["Scenario", *filled] if len(scenarios) > 1 else filled
    caption = (
        "Test accuracy in percent, ± the 95% interval over seeds. Balanced gives each class the "
        "same weight. Each difference is from the baseline, paired by seed, and the intervals are "
        "widened for their number."
    )
    if any(_AVERAGED in row.values() for row in rows):
        caption += (
            f" A row with {_AVERAGED} is a main effect: its value against the baseline's, in the "
            "mean over the other fields."
        )
    return TextTable(caption, header, [[row.get(name, "") for name in header] for row in rows])


def _rows(results: Results, scenario: str) -> Iterator[Row]:
    asked = planned(results, scenario)
    by_arm = {each.pairs[0][0]: each for question, each in asked if not question.is_main_effect}
    for arm in results.arms(scenario):
        row = _values(arm) | _scores(results, arm)
        if BASELINE in arm.roles:
            row["Verdict"] = BASELINE
        yield row | (_judged(by_arm[arm]) if arm in by_arm else {})
        for cell in arm.same_as:
            values = {name: as_text(value) for name, value in cell.items()}
            yield values | {"Verdict": "the same run as above"}
    for question, comparison in asked:
        if question.is_main_effect:
            values = {name: as_text(value) for name, value in question.values.items()}
            yield dict.fromkeys(results.plan.varied, _AVERAGED) | values | _judged(comparison)


def _values(arm: Arm) -> Row:
    return {name: as_text(value) for name, value in arm.overrides.items()}


def _scores(results: Results, arm: Arm) -> Row:
    row = {
        "Seeds": f"{len(results.finished(arm))}/{len(results.plan.seeds)}",
        "Test": percent(results.values(arm, "test_accuracy")),
        "Balanced": percent(results.values(arm, "test_balanced_accuracy")),
    }
    if keep_prob := results.keep_prob(arm):
        row["Keep"] = f"{keep_prob:.3f}"
    for column, (field, form) in _OF_THE_RULE.items():
        if values := results.values(arm, field):
            row[column] = format(np.mean(values), form)
    return row


def _judged(comparison: Comparison) -> Row:
    row = {"Verdict": comparison.outcome}
    if comparison.difference:
        row[_DIFFERENCE] = points(comparison.difference, with_interval=not comparison.obstacle)
    return row
