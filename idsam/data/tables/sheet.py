"""From a sheet of cells to a table: the header, titles and notes are not data."""

import itertools
import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from idsam.common.errors import InputError
from idsam.common.phrases import counted, quoted
from idsam.data.dataset import ReadOptions
from idsam.data.tables.column import Column, by_name, cells_of
from idsam.data.tables.header import find_header
from idsam.data.tables.merged import Merge, filled_in
from idsam.data.tables.numbers import is_number, is_word
from idsam.data.tables.table import Table

log = logging.getLogger(__name__)

_HEAD_ROWS, _EDGE_COLUMNS = 200, 100


def from_sheet(
    source: str,
    sheet: list[pa.ChunkedArray] | list[tuple[object, ...]],
    lines: np.ndarray,
    options: ReadOptions,
    separator: str | None = None,
    merges: Sequence[Merge] = (),
) -> Table:
    """`sheet` holds the columns from top to bottom, and `lines` numbers their rows."""

    def part(at: int, rows: slice) -> pa.ChunkedArray:
        return sheet[at][rows] if separator else cells_of(sheet[at][rows])

    # The ends of a wide row tell as much as all of it.
    edges = [at for at in range(len(sheet)) if min(at, len(sheet) - 1 - at) < _EDGE_COLUMNS]
    top = [Column("", part(at, slice(_HEAD_ROWS))).as_written() for at in edges]
    rows = {at: row for at, row in enumerate(zip(*filter(any, top), strict=True)) if any(row)}
    if not rows:
        raise InputError(f"{source} is empty. Save or export it again.")
    positions = list(rows)
    given = (options.labels, options.identifier, options.groups, *(options.kinds or ()))
    expected = filter(None, (*given, *options.ignore, *options.numbers, *options.categories))
    header, first, doubts = find_header([*rows.values()], [*expected], options.is_for_prediction)
    start = positions[first - 1] + 1 if first else 0
    if merges:  # Only now, since a name or a title that is filled in would look like data.
        sheet = filled_in(sheet, merges, start)
    names = [""] * len(sheet)
    if header is None:
        log.warning("%s has no header row, so its columns are column1, column2 and so on", source)
    else:
        row = slice(positions[header], positions[header] + 1)
        names = [Column("", part(at, row)).text_at(0) for at in range(len(sheet))]
        names[0] = names[0].removeprefix("# ") if separator == " " else names[0]
    if skipped := [" ".join(rows[positions[at]]).strip() for at in range(first) if at != header]:
        log.info("%s: skipped %s above the data", source, quoted(skipped, 3))

    columns = [Column(name, part(at, slice(start, None))) for at, name in enumerate(names)]
    # Without a header, an empty column of a few new rows must keep its place.
    if header is not None or len(columns) > len(options.kinds or ()):
        columns = [column for column in columns if column.name or not column.is_blank()]
    if header is not None:
        nameless = list(itertools.takewhile(lambda column: not column.name, columns))
        columns[: len(nameless)] = [Column("", each.cells, is_index=True) for each in nameless]
    table = Table(source, by_name(columns), lines[start:], separator, doubts=doubts)
    table = table.without(_repeats_of_header(table), are_counted=False)
    blank = _rows_with(table, dict.fromkeys(table.columns, ""))
    if not options.is_for_prediction:
        return _without_notes(table.without(blank, are_counted=False))
    if len(blank):
        log.warning("%s, %s is empty, yet gets an answer", source, table.place(blank[0]))
    return table


def _rows_with(table: Table, cells: dict[str, str]) -> np.ndarray:
    """The rows that hold these texts in these columns."""
    rows = np.arange(len(table))
    for name, text in cells.items():
        if len(rows):
            column = table.columns[name]
            rows = rows[(column if len(rows) == len(table) else column.take(rows)).equals(text)]
    return rows


def _repeats_of_header(table: Table) -> np.ndarray:
    """Files that were joined end to end have their header more than once."""
    names = [name for name, column in table.columns.items() if not column.is_index][:20]
    words = {name: name for name in names if is_word(name)}
    return _rows_with(table, words) if words else np.zeros(0, int)


def _without_notes(table: Table) -> Table:
    """Drops words that stand alone among numbers, or below the data."""
    if len(table.columns) < 2:
        return table
    first, *others = table.columns.values()
    lone = _rows_with(table, {column.name: "" for column in others})
    if not len(lone) or not len(full := np.delete(np.arange(len(table)), lone)):
        return table
    usual = first.take(full[:1000]).as_written()
    is_numeric = 2 * sum(map(is_number, usual)) > len(usual)
    texts = {row: first.text_at(row) for row in lone if is_numeric or row > full[-1]}
    if notes := [row for row, text in texts.items() if is_word(text) and text not in usual]:
        where = f"{table.source}, {table.place(notes[0])}: {quoted([texts[notes[0]]])}"
        log.warning("Left out %s of notes. The first is %s", counted(len(notes), "row"), where)
    return table.without(np.array(notes, int))
