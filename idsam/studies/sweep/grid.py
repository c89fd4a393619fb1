"""The arms of `--vary` as a grid, with an axis for each field."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from idsam.studies.sweep.arms import Arm

Line = dict[Any, Arm]  # By the value of one field, while the others stand still.


def lines_along(field: str, arms: Iterable[Arm]) -> list[Line]:
    """An arm that stands for several equal runs is at each of their places."""
    lines: dict[frozenset[Any], Line] = defaultdict(dict)
    for arm in arms:
        for cell in arm.cells:
            others = frozenset(item for item in cell.items() if item[0] != field)
            lines[others][cell[field]] = arm
    return list(lines.values())


def idle_values(field: str, arms: Iterable[Arm]) -> list[Any]:
    """The field's values if, wherever it changes, the run stays the same."""
    arms = list(arms)
    scenarios = dict.fromkeys(arm.scenario for arm in arms)
    by_scenario = ([arm for arm in arms if arm.scenario == name] for name in scenarios)
    lines = [line for own in by_scenario for line in lines_along(field, own) if len(line) > 1]
    if any(len(set(line.values())) > 1 for line in lines):
        return []
    return list(dict.fromkeys(value for line in lines for value in line))
