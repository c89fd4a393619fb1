"""Columns that would give the test's answers away: groups, row numbers and the label again."""

import dataclasses
from collections.abc import Collection, Iterator

import numpy as np

from idsam.common.phrases import counted
from idsam.data.tables.column import Column
from idsam.data.tables.kinds import are_codes, is_named_id, whole_numbers
from idsam.data.tables.names import ID_NAME, PERSON_NAME, option
from idsam.data.tables.table import CATEGORY, FREE_TEXT, GROUPS, IDENTIFIER, IGNORED, NUMBER, Table

_MANY = 20  # Of rows, or of values. Among fewer, a pattern may be chance.
_SOME_BLANKS = 0.05


def giveaways(table: Table, classes: np.ndarray, settled: Collection[str]) -> Iterator[str]:
    """A question for each feature that tells the class, unless the user has `settled` its kind."""
    is_sorted = 0 < np.count_nonzero(np.diff(classes)) <= min(3 * classes.max(), len(classes) / 4)
    remedy = f"Leave it out with {option('ignore')}, or keep it with --numbers or --categories."
    indicators = {}
    for column in (table.columns[name] for name in table.features if name not in settled):
        if _restates(column, classes):
            yield f"the column {column.name!r} says the same as the labels. {remedy}"
        elif is_sorted and table.kinds[column.name] == NUMBER and _is_in_order(column, classes):
            yield f"the rows are sorted by class, and {column.name!r} may number them. {remedy}"
        elif classes.max() > 1 and _has_at_most(column, 2):
            rarer = column.texts.codes == np.bincount(column.texts.codes).argmin()
            if np.array_equal(rarer, classes == (marked := classes[rarer.argmax()])):
                indicators[marked] = column.name
    if len(table) >= _MANY and len(indicators) >= max(2, classes.max()):
        yield f"the columns {sorted(indicators.values())} each mark one class. {remedy}"


def with_groups(table: Table, classes: np.ndarray, settled: Collection[str]) -> Table:
    """Marks an identifier that repeats, or asks about a column that behaves like one."""
    kinds, doubts = dict(table.kinds), list(table.doubts)
    if repeated := _repeated_identifiers(table):
        widest, *others = repeated
        kinds[widest.name] = GROUPS
        crossing = [c.name for c in others if _disagreement(c.texts.codes, widest.texts.codes)]
        if crossing and not PERSON_NAME.fullmatch(widest.name):
            doubts.append(
                f"both {widest.name!r} and {crossing[0]!r} repeat. Set data.groups to the one "
                "whose rows must stay in one split, or to none."
            )
    else:
        names = [
            n for n in table.of_kind(NUMBER, CATEGORY, FREE_TEXT, IDENTIFIER) if n not in settled
        ]
        if name := next((n for n in names if _is_hidden_group(table, n, classes)), None):
            column = table.columns[name]
            is_coded = kinds[name] != NUMBER and column.num_distinct >= _MANY and are_codes(column)
            if is_coded or ID_NAME.fullmatch(name):
                kinds[name] = GROUPS
            else:
                doubts.append(
                    f"rows that agree in {name!r} have the same label. If they are of one person "
                    f"or thing, set data.groups={name}, and otherwise data.groups=none."
                )
    return dataclasses.replace(table, kinds=kinds, doubts=tuple(doubts))


def sparse_identifiers(
    table: Table, classes: np.ndarray, blank_groups: str | None
) -> Iterator[str]:
    """A question for a column that may name each group in the first of its rows alone."""
    if table.of_kind(GROUPS) or blank_groups == "own":
        return
    for name in table.of_kind(IDENTIFIER, FREE_TEXT, IGNORED):
        column = table.columns[name]
        if column.cells.null_count < _SOME_BLANKS * len(table) or column.num_distinct < 5:
            continue
        is_filled, changes = column.texts.is_filled, np.diff(classes) != 0
        # The labels may show it too, by changing only where a new value stands.
        by_chance = is_filled.mean() ** changes.sum()
        is_telling = by_chance < 1e-4 and is_filled[1:][changes].all()
        if is_filled[0] and (is_telling or name == table.identifier or is_named_id(column)):
            yield (
                f"{name!r} is blank in {counted(int((~is_filled).sum()), 'row')}. If a blank "
                f"stands for the value above it, set data.groups={name} and "
                "data.blank_groups=above, so that those rows stay in one split. If not, set "
                "data.blank_groups=own."
            )
            return


def _repeated_identifiers(table: Table) -> list[Column]:
    """People come first, and then the one with the largest groups."""
    columns = [table.columns[name] for name in table.of_kind(IDENTIFIER, IGNORED)]
    # An index repeats where frames were joined, so it needs the name of an identifier.
    named = [
        c for c in columns if is_named_id(c) or (c.name == table.identifier and not c.is_index)
    ]
    repeated = [c for c in named if 5 <= c.num_distinct < len(table) - c.cells.null_count]
    return sorted(repeated, key=lambda c: (not PERSON_NAME.fullmatch(c.name), c.num_distinct))


def _has_at_most(column: Column, count: int) -> bool:
    """Of distinct values. The first rows spare most columns a full count."""
    return column.take(slice(10 * count)).num_distinct <= count and column.num_distinct <= count


def _disagreement(codes: np.ndarray, others: np.ndarray) -> int:
    """How many rows differ in `others` from the commonest value among those with their code."""
    pairs, counts = np.unique(codes.astype(np.int64) << 32 | others, return_counts=True)
    starts = np.flatnonzero(np.diff(pairs >> 32, prepend=-1))
    return len(codes) - np.maximum.reduceat(counts, starts).sum()


def _restates(column: Column, classes: np.ndarray) -> bool:
    """Whether the values and the classes match one to one, but for a few slips."""
    if not _has_at_most(column, classes.max() + 3) or column.num_distinct <= classes.max():
        return False
    codes, classes = column.texts.codes[column.texts.is_filled], classes[column.texts.is_filled]
    if len(codes) < _MANY:
        return False
    slips = _disagreement(codes, classes) + _disagreement(classes, codes)
    return slips < 0.04 * (len(classes) - np.bincount(classes).max())


def _is_in_order(column: Column, classes: np.ndarray) -> bool:
    """Whether the numbers rise or fall. They may start again with each class."""
    steps = np.diff(column.numbers.values)
    against, along = sorted([(steps < 0).sum(), (steps > 0).sum()])
    return along >= _MANY and against <= min(classes.max(), along / _MANY)


def _is_hidden_group(table: Table, name: str, classes: np.ndarray) -> bool:
    """Whether each of many values has one label, which no threshold and no copies explain."""
    column, is_number = table.columns[name], table.kinds[name] == NUMBER
    if is_number and whole_numbers(column) is None:
        return False
    is_named = bool(ID_NAME.fullmatch(name))
    fewest = classes.max() + 2 if is_named else max(10, 2 * classes.max() + 2)
    if not fewest <= column.num_distinct <= 0.75 * len(table):
        return False
    values = column.numbers.values if is_number else column.texts.codes
    rows = np.flatnonzero(np.isfinite(values) if is_number else column.texts.is_filled)
    rows = rows[np.argsort(values[rows])]
    is_same, changes = np.diff(values[rows]) == 0, np.diff(classes[rows]) != 0
    by_chance = is_same.sum() * (1 - np.square(np.bincount(classes) / len(classes)).sum())
    is_pure = by_chance >= 10 and (changes & is_same).sum() <= 0.05 * by_chance
    is_threshold = changes.sum() <= max(2 * classes.max(), column.num_distinct / 10)
    if not is_pure or (
        is_threshold and is_number and (not is_named or column.num_distinct >= _MANY)
    ):
        return False
    pairs = np.flatnonzero(is_same)[:100]
    return not np.array_equal(table[rows[pairs]], table[rows[pairs + 1]], equal_nan=True)
