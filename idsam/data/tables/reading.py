"""From a file or a frame to a split: the labels, and what each other column is for."""

import dataclasses
import logging
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError, check_choice
from idsam.common.phrases import counted, quoted
from idsam.common.progress import progress
from idsam.data.dataset import ReadOptions, Split
from idsam.data.groups import number_groups
from idsam.data.tables import table as kinds
from idsam.data.tables.column import Column
from idsam.data.tables.kinds import doubts_of_kind, kind_of
from idsam.data.tables.labels import read_labels
from idsam.data.tables.leaks import giveaways, sparse_identifiers, with_groups
from idsam.data.tables.limits import PARQUET, WORKBOOKS
from idsam.data.tables.names import INDEX_NAME, LABEL_NAMES, loose, match, option, tidy
from idsam.data.tables.numbers import MISSING, evident_decimal, is_number
from idsam.data.tables.table import Table
from idsam.data.tables.text import read_text
from idsam.data.tables.totals import find_totals
from idsam.data.tables.workbooks import read_workbook

log = logging.getLogger(__name__)

# Where two settings name one column, the later one wins.
_KIND_OF_SETTING = {
    "identifier": kinds.IDENTIFIER,
    "groups": kinds.GROUPS,
    "numbers": kinds.NUMBER,
    "categories": kinds.CATEGORY,
    "ignore": kinds.IGNORED,
    "labels": kinds.LABELS,
}


def read_table(path: Path, options: ReadOptions) -> Split:
    if path.is_dir() or path.suffix.lower() in PARQUET:
        from idsam.data.tables.parquet import read_parquet  # Slow to import.

        return as_split(read_parquet(path), options)
    read = read_workbook if path.suffix.lower() in WORKBOOKS else read_text
    return as_split(read(path, options), options, is_sheet=True)


def as_split(
    table: Table,
    options: ReadOptions,
    label_column: Column | None = None,
    is_sheet: bool = False,
    has_features: bool = True,
) -> Split:
    """`label_column` stands in for one of the table's. Only a sheet may end in totals."""
    table = _with_notation(table, options)
    if is_sheet and len(totals := find_totals(table)):
        fate = "gets an answer all the same" if options.is_for_prediction else "is left out"
        where = f"{table.source}, {table.place(totals[0])}"
        log.warning("%s sums up the rows above it. It %s", where, fate)
        table = table if options.is_for_prediction else table.without(totals)
    named = {setting: _find(table, options, setting) for setting in _KIND_OF_SETTING}
    if both := sorted(set(named["numbers"]) & set(named["categories"])):
        raise InputError(f"{quoted(both)} cannot hold both numbers and categories. Choose one.")
    if label_column is None:
        named["labels"] = named["labels"] or _usual_label(table, options, named)
        label_column = table.columns[named["labels"][0]] if named["labels"] else None
    labels, whole, is_labelled = None, table, np.ones(len(table), bool)
    if options.with_labels and label_column:
        is_settled = label_column.name in named["categories"] or "labels" in options.categories
        labels, is_labelled, doubts = read_labels(label_column, table.source, is_settled)
        if len(rows := np.flatnonzero(~is_labelled)):
            count, first = counted(len(rows), "row"), f"{table.source}, {table.place(rows[0])}"
            log.warning("Left out %s without a label. The first is %s", count, first)
        table = table.without(rows).doubting(doubts)

    given = {name: kind for setting, kind in _KIND_OF_SETTING.items() for name in named[setting]}
    if not has_features:
        notes = (name for name, column in table.columns.items() if not column.is_index)
        given = dict.fromkeys(notes, kinds.IGNORED) | given
    table = _with_kinds(table, given, options.kinds, named["identifier"])
    if labels is not None and options.kinds is None:
        classes = np.unique(labels, return_inverse=True)[1]
        table = table.doubting(giveaways(table, classes, given))
        if options.groups is None:
            table = with_groups(table, classes, given)
            table = table.doubting(sparse_identifiers(table, classes, options.blank_groups))
    if options.questions == "skip":
        for doubt in table.doubts:
            log.warning("%s: %s", table.source, doubt)
        table = dataclasses.replace(table, doubts=())
    names = tuple(table.columns[table.identifier].as_written()) if table.identifier else None
    split = Split(table, labels, names, table.identifier)
    for name in named["groups"] or table.of_kind(kinds.GROUPS):
        texts = whole.columns[name].texts  # A row without a label may name the rows below it.
        groups = number_groups(texts.codes, texts.is_filled, options.blank_groups)[is_labelled]
        values = np.array(texts.values)
        return dataclasses.replace(split, groups=groups, group_names=values, groups_header=name)
    return split


def _with_notation(table: Table, options: ReadOptions) -> Table:
    if not len(table) or not table.columns:
        raise InputError(f"{table.source} has no rows of data.")
    if options.decimal is not None:
        check_choice(option("decimal"), options.decimal, (".", ","))
    texts = [column.cells for column in table.columns.values() if column.is_text]
    decimal = options.decimal or evident_decimal(texts)
    missing = frozenset(word.lower() for word in options.missing)
    if missing and all(is_number(word) or word == "nan" for word in missing):
        missing |= MISSING  # Numbers take the place of the fill values alone.
    return table.with_notation(decimal, separator=table.separator, missing=missing)


def _find(table: Table, options: ReadOptions, setting: str) -> list[str]:
    """The columns that a setting names. A column of vectors stands for all their positions."""
    value, present = getattr(options, setting) or (), list(table.columns)
    wanted = [tidy(name) for name in ([value] if isinstance(value, str) else value)]
    found = []
    for name, at in zip(wanted, match(wanted, present), strict=True):
        if at is not None and setting == "labels" and f"{present[at]}#2" in present:
            raise InputError(f"{table.source} has two columns called {name!r}. Rename one.")
        names = [n for n in present if n.startswith(f"{name}[")] if at is None else [present[at]]
        # New rows and a test file need not have all that the training table has.
        is_needed = options.kinds is None and not options.is_for_prediction
        is_needed |= setting == "identifier" and options.is_for_prediction
        is_needed |= setting == "labels" and options.with_labels
        is_keyword = (setting, name) in (("groups", "none"), ("categories", "labels"))
        if not names and is_needed and not is_keyword:
            flag = "data.groups" if setting == "groups" else option(setting)
            raise InputError(
                f"{table.source} has no column {name!r}, which {flag} names. Its columns are: "
                f"{quoted(present, 40)}."
            )
        found += names
    return found


def _usual_label(table: Table, options: ReadOptions, named: dict[str, list[str]]) -> list[str]:
    called = [name for name in table.columns if loose(name) in LABEL_NAMES]
    usual = [name for name in called if not any(name in names for names in named.values())]
    if options.with_labels and not usual:  # `categories` may say that the labels are classes.
        usual = [name for name in called if name in named["categories"]]
    if options.with_labels and len(usual) != 1:
        raise InputError(
            f"Name the column of {table.source} that holds the labels with {option('labels')}. "
            f"Its columns are: {quoted(table.columns, 40)}."
        )
    if options.with_labels:
        log.info("The labels are the column %r; %s names another", usual[0], option("labels"))
    return usual if len(usual) == 1 else []


def _with_kinds(
    table: Table, given: dict[str, str], earlier: dict[str, str] | None, identifier: list[str]
) -> Table:
    """`earlier` decisions hold. A column that they do not know can still name the rows."""
    present = list(table.columns)
    pairs = zip((earlier or {}).values(), match(list(earlier or ()), present), strict=True)
    known = {present[at]: kind for kind, at in pairs if at is not None}
    decided, doubts = {}, list(table.doubts)
    for name, column in progress(table.columns.items(), "Reading columns", unit="column"):
        kind = known.get(name) or given.get(name) or kind_of(column)
        if kind in (kinds.NUMBER, kinds.CATEGORY) and earlier is not None and name not in known:
            kind = kinds.IGNORED
        if earlier is None and name not in given:
            doubts += doubts_of_kind(column, kind, len(present))
        decided[name] = kinds.OPAQUE if column.is_opaque else kind
    if decided[present[0]] == kinds.FREE_TEXT:
        decided[present[0]] = kinds.IDENTIFIER
    by_merit = sorted(present, key=lambda name: bool(INDEX_NAME.fullmatch(name)))
    naming = [n for n in (*known, *by_merit) if decided[n] in (kinds.IDENTIFIER, kinds.GROUPS)]
    first = [*identifier, *naming, None][0]
    return dataclasses.replace(table, kinds=decided, identifier=first, doubts=tuple(doubts))
