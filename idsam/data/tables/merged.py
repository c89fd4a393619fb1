"""Merged cells. A workbook holds their value in the top left one alone."""

from collections.abc import Iterable, Sequence
from typing import Any

Corner = tuple[int, int]  # A row and a column.
Merge = tuple[Corner, Corner]  # The first cell and the last.


def filled_in(sheet: Sequence[Sequence[Any]], merges: Iterable[Merge], start: int) -> list[Any]:
    """The sheet's columns with each merged value in all its cells. The data begins at `start`.

    A name is filled in only downwards, and a row that holds nothing else stays a note or a blank.
    """
    columns = [list(cells) for cells in sheet]
    counts = [sum(cell != "" for cell in row) for row in zip(*sheet, strict=True)]
    for (top, left), (bottom, right) in merges:
        if not (0 <= top < len(counts) and 0 <= left < len(columns)) or sheet[left][top] == "":
            continue
        bottom, right = (min(bottom, start - 1), left) if top < start else (bottom, right)
        for row in range(top, min(bottom + 1, len(counts))):
            if counts[row] > (row == top):
                for cells in columns[left : right + 1]:
                    cells[row] = sheet[left][top]
    return columns
