"""A look at every column of a training table: its kind, and its units or its categories."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.preprocessing.categories import choose_levels
from idsam.data.preprocessing.units import BLOCK_CELLS, Units, check_unscaled, measure_units
from idsam.data.tables import kinds
from idsam.data.tables.names import counted, listing, warn_of_misspellings
from idsam.data.tables.table import Table, option

log = logging.getLogger(__name__)

_OTHER_KINDS = (
    f"If the column holds no numbers, name it in {option('categories')} or {option('ignore')}."
)


@dataclass
class Survey:
    numbers: list[str] = field(default_factory=list)
    units: list[Units] = field(default_factory=list)  # Of consecutive blocks of `numbers`.
    categories: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # With the reason.


def survey_table(table: Table, rows: np.ndarray, scale: str) -> Survey:
    """Kinds are read off the whole column; medians, scales and categories off `rows` alone."""
    given = _given_kinds(table)
    survey, doubts = Survey(), defaultdict(list)
    pending: list[np.ndarray] = []

    def measure_pending() -> None:
        survey.units.append(measure_units(np.stack(pending, axis=1), np.arange(len(rows)), scale))
        pending.clear()

    for position, name in enumerate(progress(table.names, "Reading columns", unit="column")):
        kind = given.get(name, kinds.NESTED if table.columns[position].is_nested else None)
        if kind in (None, kinds.NUMBER):
            numbers = table.parse(position)
            kind, doubt = (kind, None) if kind else kinds.decide(table, position, numbers)
            if doubt:
                doubts[doubt].append(name)
        if kind == kinds.NUMBER:
            values = table.checked(position, numbers, _OTHER_KINDS)[rows]
            if np.isnan(values).all():
                survey.left_out[name] = kinds.EMPTY
                continue
            if scale == "none":
                check_unscaled(values, f"{table.source}, column {name!r}")
            survey.numbers.append(name)
            pending.append(values)
            if len(pending) * len(rows) >= BLOCK_CELLS:
                measure_pending()
        elif kind == kinds.CATEGORY:
            survey.categories[name] = _levels(table, position, rows)
        else:
            survey.left_out[name] = str(kind)
    if pending:
        measure_pending()
    _report(survey, doubts, table.source)
    return survey


def _given_kinds(table: Table) -> dict[str, str]:
    """What the user, or the reader, said about some columns."""
    given = {table.identifier: kinds.IDENTIFIER} if table.identifier else {}
    settings = {"numbers": kinds.NUMBER, "categories": kinds.CATEGORY, "ignore": kinds.IGNORED}
    for setting, kind in settings.items():
        for position in table.positions(table.declared.get(setting, ()), setting):
            name = table.names[position]
            if setting == "categories" and given.get(name) == kinds.NUMBER:
                raise InputError(f"{name!r} is named among both the numbers and the categories.")
            is_unfit = table.columns[position].is_nested and setting != "ignore"
            given[name] = kinds.NESTED if is_unfit else kind
    if table.labels is not None:
        given[table.names[table.positions([table.labels], "labels")[0]]] = kinds.LABELS
    return given


def _levels(table: Table, position: int, rows: np.ndarray) -> list[str]:
    name, counts = table.names[position], table.cells(position).texts().counts(rows)
    warn_of_misspellings(name, counts)
    if len(counts) > kinds.MAX_CATEGORIES:
        log.warning(
            "The column %r has %s categories. Only the %d most frequent are told apart",
            name,
            f"{len(counts):,}",
            kinds.MAX_CATEGORIES,
        )
    return choose_levels(counts)


def _report(survey: Survey, doubts: dict[str, list[str]], source: str) -> None:
    by_reason = defaultdict(list)
    for name, reason in survey.left_out.items():
        by_reason[reason].append(name)
    left_out = "; ".join(f"{listing(names)} ({reason})" for reason, names in by_reason.items())
    if not survey.numbers and not survey.categories:
        raise InputError(
            f"{source} has no column to use as a feature. Left out: {left_out}. To use one, name "
            f"it in {option('numbers')} or {option('categories')}."
        )
    for title, names in (("Numbers", survey.numbers), ("Categories", survey.categories)):
        if names:
            log.info("%s (%s): %s", title, counted(len(names), "column"), listing(names, 12))
    if by_reason.keys() & {kinds.IDENTIFIER, kinds.FREE_TEXT, kinds.DATES}:
        left_out += f". To use one, name it in {option('numbers')} or {option('categories')}"
    if left_out:
        log.info("Left out: %s", left_out)
    for doubt, names in doubts.items():
        log.warning(
            "Used as features, though they may hold %s: %s. %s leaves a column out",
            doubt,
            listing(names),
            option("ignore"),
        )
