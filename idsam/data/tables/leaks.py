"""Columns that would give the test's answers away: groups, row numbers and the label again."""

import dataclasses
import logging
from collections.abc import Collection

import numpy as np

from idsam.data.tables.column import Column
from idsam.data.tables.kinds import ID_NAME, PERSON_NAME, are_codes, is_named_id, whole_numbers
from idsam.data.tables.names import option
from idsam.data.tables.table import CATEGORY, FREE_TEXT, GROUPS, IDENTIFIER, IGNORED, NUMBER, Table

log = logging.getLogger(__name__)

_FEWEST_ROWS, _MANY_VALUES = 20, 20


def with_leaks_found(
    table: Table, labels: np.ndarray, settled: Collection[str], seek_groups: bool
) -> Table:
    """Marks the groups, and adds the doubts. The user has said what the `settled` columns are."""
    classes = np.unique(labels, return_inverse=True)[1]
    kinds, doubts = dict(table.kinds), list(table.doubts)
    names = table.of_kind(NUMBER, CATEGORY) if len(table) >= _FEWEST_ROWS and classes.any() else []
    suspects = [table.columns[name] for name in names if name not in settled]
    suspects = [c for c in suspects if kinds[c.name] == CATEGORY or _is_discrete(c)]
    for column in suspects:
        setting = "numbers" if kinds[column.name] == NUMBER else "categories"
        use = f"To use it, name it in {option(setting)}"
        if _restates(column, classes):
            doubts.append(
                f"the column {column.name!r} says the same as the labels. Leave it out with "
                f"{option('ignore')}. {use}."
            )
        elif kinds[column.name] == NUMBER and _follows_the_order(column, classes):
            doubts.append(
                f"the column {column.name!r} rises or falls with the rows, which are sorted by "
                f"class. If it numbers them, name it in {option('identifier')}. {use}."
            )
    groups = _repeated_identifiers(table) if seek_groups else []
    if seek_groups and not groups and names:
        others = [table.columns[name] for name in table.of_kind(FREE_TEXT, IDENTIFIER)]
        hidden = next((c for c in suspects + others if _is_hidden_group(c, table, classes)), None)
        if hidden and _is_evident_group(hidden, kinds[hidden.name]):
            groups = [hidden]
        elif hidden:
            doubts.append(
                f"rows that agree in {hidden.name!r} have the same label. If they are of one "
                f"person or thing, set data.groups={hidden.name}, and otherwise data.groups=none."
            )
    if groups:
        widest, *others = groups
        kinds[widest.name] = GROUPS
        crossing = [c.name for c in others if _disagreement(c.texts.codes, widest.texts.codes) > 0]
        if crossing and not PERSON_NAME.fullmatch(widest.name):
            doubts.append(
                f"both {widest.name!r} and {crossing[0]!r} repeat. Set data.groups to the one "
                "whose rows must stay in one split, or to none."
            )
    return dataclasses.replace(table, kinds=kinds, doubts=tuple(doubts))


def _is_discrete(column: Column) -> bool:
    return whole_numbers(column) is not None or column.take(slice(200)).num_distinct < _MANY_VALUES


def _repeated_identifiers(table: Table) -> list[Column]:
    """People come first, and then the one with the largest groups."""
    columns = [table.columns[name] for name in table.of_kind(IDENTIFIER, IGNORED)]
    columns = [c for c in columns if not c.is_opaque]
    named = [
        c for c in columns if is_named_id(c) or (c.name == table.identifier and not c.is_index)
    ]
    repeated = [c for c in named if 1 < c.num_distinct < len(table) - c.cells.null_count]
    return sorted(repeated, key=lambda c: (not PERSON_NAME.fullmatch(c.name), c.num_distinct))


def _disagreement(codes: np.ndarray, others: np.ndarray) -> int:
    """How many rows differ in `others` from the commonest value among those with their code."""
    pairs, counts = np.unique(codes.astype(np.int64) << 32 | others, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    return len(codes) - np.maximum.reduceat(counts, starts).sum()


def _restates(column: Column, classes: np.ndarray) -> bool:
    """Whether the values and the classes match one to one, but for a few slips."""
    if not classes.max() < column.num_distinct <= classes.max() + 3:
        return False
    is_filled = column.texts.is_filled
    codes, classes = column.texts.codes[is_filled], classes[is_filled]
    if len(codes) < _FEWEST_ROWS:
        return False
    slips = _disagreement(codes, classes) + _disagreement(classes, codes)
    return slips < 0.04 * (len(classes) - np.bincount(classes).max())


def _follows_the_order(column: Column, classes: np.ndarray) -> bool:
    is_sorted = np.count_nonzero(np.diff(classes)) <= min(3 * classes.max(), len(classes) / 4)
    if not is_sorted or column.num_distinct < _MANY_VALUES:
        return False
    values = column.numbers.values
    steps = np.diff(values[np.isfinite(values)])
    return min((steps < 0).sum(), (steps > 0).sum()) <= min(classes.max(), column.num_distinct / 20)


def _is_hidden_group(column: Column, table: Table, classes: np.ndarray) -> bool:
    """Whether each of many values has one label, which no threshold and no copies explain."""
    is_named = bool(ID_NAME.fullmatch(column.name))
    fewest = classes.max() + 2 if is_named else max(10, 2 * classes.max() + 2)
    if not fewest <= column.num_distinct <= 0.75 * len(table):
        return False
    is_number = table.kinds[column.name] == NUMBER
    is_filled = np.isfinite(column.numbers.values) if is_number else column.texts.is_filled
    rows = np.flatnonzero(is_filled)
    values = column.numbers.values if is_number else column.texts.codes
    rows = rows[np.argsort(values[rows], kind="stable")]
    is_same, changes = np.diff(values[rows]) == 0, np.diff(classes[rows]) != 0
    by_chance = is_same.sum() * (1 - np.square(np.bincount(classes) / len(classes)).sum())
    if by_chance < 10 or (changes & is_same).sum() > 0.05 * by_chance:
        return False
    if (
        is_number
        and not is_named
        and changes.sum() <= max(2 * classes.max(), column.num_distinct / 10)
    ):
        return False
    pairs = np.flatnonzero(is_same)[:100]
    return not np.array_equal(table[rows[pairs]], table[rows[pairs + 1]], equal_nan=True)


def _is_evident_group(column: Column, kind: str) -> bool:
    is_coded = kind != NUMBER and column.num_distinct >= _MANY_VALUES and are_codes(column)
    return is_coded or bool(ID_NAME.fullmatch(column.name))
