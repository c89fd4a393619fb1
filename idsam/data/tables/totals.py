"""The rows of totals and means that a sheet may end in."""

import re

import numpy as np

from idsam.data.tables.column import Column
from idsam.data.tables.numbers import is_number
from idsam.data.tables.table import Table

_SUMMED_COLUMNS = 12
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計|합계"
    r"|mean|average|avg|mittelwert|moyenne|media|平均):?"
)
_STATISTIC = re.compile(r"(median|sd|std|st(d\.? ?)?dev|sem?|var|min|max|(min|max)imum|count|n):?")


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
