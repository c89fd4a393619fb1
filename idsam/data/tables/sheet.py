"""From a sheet of cells to a table: the header, titles, notes and totals are not data."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from idsam.common.errors import InputError
from idsam.common.phrases import counted, quoted
from idsam.data.dataset import ReadOptions
from idsam.data.tables.column import Column, by_name, cells_of
from idsam.data.tables.names import LABEL_NAMES, as_number, loose, option
from idsam.data.tables.numbers import is_number, is_word
from idsam.data.tables.table import Table

log = logging.getLogger(__name__)

_HEAD_ROWS, _EDGE_COLUMNS, _SUMMED_COLUMNS = 200, 100, 12
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計|합계"
    r"|mean|average|avg|mittelwert|moyenne|media|平均):?"
)
_STATISTIC = re.compile(r"(median|sd|std|st(d\.? ?)?dev|sem?|var|min|max|(min|max)imum|count|n):?")
_USUAL_NAMES = (*LABEL_NAMES, "id")
_RULE = re.compile(r"[-\u2013\u2014=:\[\]()]*")
_UNIT = re.compile(
    r"[\[(].*|.*[/%°^²³$€£].*|[kcmµunM]?([gmlLsVAWJNK]|Hz|Pa|mol|bar|cal)[23]?|EUR|USD|GBP|mmHg"
    r"|(year|yr|month|week|day|hour|min|sec|count|unit|point|deg|lb)s?|ppm|bpm|pcs|h|in|ft|dB"
)

Row = Sequence[str]
Heading = tuple[int | None, int, tuple[str, ...]]  # The header's row, the data's first, any doubt.


def from_sheet(
    source: str,
    sheet: list[pa.ChunkedArray] | list[tuple[object, ...]],
    lines: np.ndarray,
    options: ReadOptions,
    separator: str | None = None,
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
    header, first, doubts = _find_header([*rows.values()], [*expected], options.is_for_prediction)
    start = positions[first - 1] + 1 if first else 0
    names = [""] * len(sheet)
    if header is None:
        log.warning("%s has no header row, so its columns are column1, column2 and so on", source)
    else:
        row = slice(positions[header], positions[header] + 1)
        names = [Column("", part(at, row)).text_at(0) for at in range(len(sheet))]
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


def find_totals(table: Table) -> np.ndarray:
    """The last rows, if they are called totals or means, or hold the sums of the others."""
    columns = list(table.columns.values())[:_SUMMED_COLUMNS]
    end, titles = len(table), list[str]()
    while end > 2:
        title = next(filter(None, (column.text_at(end - 1) for column in columns)), "").casefold()
        if not (_TOTAL.fullmatch(title) or _STATISTIC.fullmatch(title)):
            break
        end, titles = end - 1, [title, *titles]
    rows = np.arange(min(end, len(table) - 1), len(table))
    pairs = zip(rows.tolist(), titles or [""], strict=True)
    is_class = bool(titles) and columns[0].equals(columns[0].text_at(end) or "-").sum() > 1
    return rows if not is_class and any(_sums_up(columns, rows[0], *p) for p in pairs) else rows[:0]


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


def _sums_up(columns: list[Column], end: int, row: int, title: str) -> bool:
    """Whether a row holds the sums or the means of those before `end`, or is a total with gaps."""
    sums, means = [], []
    for values in (column.numbers.values for column in columns if is_number(column.text_at(row))):
        above = values[:end][np.isfinite(values[:end])]
        if np.count_nonzero(above) >= 3:
            with np.errstate(over="ignore", invalid="ignore"):
                sums.append(np.isclose(values[row], above.sum(), 1e-3 if title else 1e-6, 0))
                means.append(np.isclose(values[row], above.mean(), 1e-2, 0))
    if not _TOTAL.fullmatch(title):
        return sum(sums) >= 2 and 2 * sum(sums) > len(sums)
    has_gaps = not all(column.text_at(row) for column in columns)
    return any(sums) or 2 * sum(means) > len(means) or has_gaps


class _Head:
    """A sheet's first rows that are not blank. A row is judged by how it fits the columns."""

    def __init__(self, rows: list[Row]) -> None:
        self.rows, self.width = rows, max(sum(map(bool, row)) for row in rows)
        self.counts = [Counter(cells) for cells in zip(*rows, strict=True)]
        self.lower = list(zip(*rows[len(rows) // 2 :], strict=True))
        self.is_numeric = [sum(map(is_number, c)) > sum(map(is_word, c)) for c in self.lower]

    def over_numbers(self, row: Row) -> list[str]:
        return [cell for cell, is_numeric in zip(row, self.is_numeric, strict=True) if is_numeric]

    def num_recurring(self, row: Row) -> int:
        """Words that come again in their column, other than in a repeat of the whole row."""
        repeats = self.rows.count(row)
        return sum(is_word(cell) and self.counts[at][cell] > repeats for at, cell in enumerate(row))

    def num_names(self, row: Row) -> int:
        """Distinct words above numbers, above codes, or above a few other words."""
        return len(
            {cell for at, cell in enumerate(row) if is_word(cell) and self._is_odd(cell, at)}
        )

    def _is_odd(self, word: str, at: int) -> bool:
        below = set(self.lower[at])
        has_few_values = len(below) <= len(self.rows) / 10 and self.counts[at][word] == 1
        are_codes = len(below) >= 3 and all(re.search(r"\d", cell) for cell in below)
        is_no_code = are_codes and bool(re.fullmatch(r"\D*[^\W\d]\D*", word))
        return self.is_numeric[at] or has_few_values or is_no_code or loose(word) in _USUAL_NAMES

    def is_title(self, row: Row) -> bool:
        """A title, or a setting such as "Rows, 40"."""
        filled = [cell for cell in row if cell]
        is_setting = len(filled) == 2 and bool(row[0]) and (self.width > 3 or is_number(filled[1]))
        return len(filled) < self.width and (len(filled) == 1 or is_setting) and is_word(filled[0])

    def is_data(self, row: Row) -> bool:
        num_numbers = sum(map(is_number, self.over_numbers(row)))
        return num_numbers + self.num_recurring(row) > self.num_names(row)


def _find_header(rows: list[Row], expected: Collection[str], is_strict: bool) -> Heading:
    """The user or a stored run gives the `expected` names. `is_strict` loses no row in doubt."""
    head, names = _Head(rows), set(map(loose, expected))
    full = [at for at, row in enumerate(rows) if not head.is_title(row)]
    first = next((at for at in full if head.is_data(rows[at])), full[-1])

    def num_expected(at: int) -> int:
        is_unique = at < first or not head.num_recurring(rows[at])
        return is_unique * len(names.intersection(map(loose, rows[at])))

    def merit(at: int) -> tuple[int, int, bool]:
        return num_expected(at), head.num_names(rows[at]), not rows[at][0].startswith("# ")

    at = max((at for at in full if at <= first), key=merit)
    is_header = num_expected(at) or _has_names(head, rows[at]) or _is_scale(head, rows[at])
    if is_header is None and "column1" not in names:
        doubt = (
            f"the first row, {', '.join(rows[at][:4])}, ..., may be a header. If it is, name one "
            f"of its cells in {option('numbers')}; if it is data, name column1 there."
        )
        return None, full[0], (doubt,)
    if not is_header:
        return None, full[0], ()
    start = at + 1
    while start < min(at + 3, len(rows) - 1) and _is_units(head, rows[start], is_strict):
        start += 1
    return at, start, ()


def _has_names(head: _Head, row: Row) -> bool:
    if not any(head.is_numeric):
        return 2 * head.num_recurring(row) <= sum(map(bool, row))
    is_over_index = not row[0] and len(head.counts[0]) == len(head.rows) > 2
    is_over_index = is_over_index and not any("." in cell for cell in head.lower[0])
    return is_over_index or head.num_names(row) > head.num_recurring(row)


@np.errstate(all="ignore")
def _is_scale(head: _Head, row: Row) -> bool | None:
    """Whether numbers name the columns, as years or pandas' 0, 1, 2 do. None if in doubt."""
    below = [each for each in head.rows if each is not row]
    if len(head.over_numbers(row)) < 2 or not below:
        return False
    values, *others = (np.array([*map(as_number, head.over_numbers(r))]) for r in [row, *below])
    steps, other_steps = np.diff(values), np.diff(others)
    is_common = (other_steps * steps[0] > 0).all(axis=1).mean() > 0.5
    if np.array_equal(values, np.arange(len(values))):
        return len(values) > 3 or head.rows.count(row) == 1
    if len(values) < 3 or not (steps * steps[0] > 0).all():
        return False
    if not np.allclose(steps, steps[0]):
        return None if len(values) >= 10 and not is_common else False
    if np.isclose(other_steps, steps).all(axis=1).mean() > 0.1:
        return False
    is_apart = not (np.nanmin(others) <= values.max() and values.min() <= np.nanmax(others))
    is_alone_whole = not np.any(values % 1) and np.any(np.nan_to_num(others) % 1)
    return True if is_apart or is_alone_whole else None


def _is_units(head: _Head, row: Row, is_strict: bool) -> bool:
    """Nothing but dashes, or words where the numbers belong."""
    if all(map(_RULE.fullmatch, row)):
        return True
    cells = head.over_numbers(row)
    if any(map(is_number, cells)) or not (words := list(filter(is_word, cells))):
        return False
    are_units = 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words)
    return not head.num_recurring(row) and (are_units or not is_strict)
