"""How lines of text are cut into fields."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator

# Commas come last, since they also stand inside numbers.
_SEPARATORS = ("\t", ";", "|", ",")
_IN_QUOTES = re.compile(r'"(?:[^"]+|"")*+"\s*')

Record = tuple[int, list[str]]  # A row, after the number of the line on which it starts.


def split_lines(lines: Iterable[str], separator: str) -> Iterator[Record]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    for row in reader:
        yield start, row
        start = reader.line_num + 1


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The number of fields that the later rows have, and how many of all rows have it."""
    widths = [len(row) for row in rows if any(map(str.strip, row))] or [1]
    counts = Counter(widths[len(widths) // 2 :])
    # Notes and titles have one field, so they win only by far.
    widths_of_data = [width for width in counts if width > 1 and 4 * counts[width] >= counts[1]]
    width = max(widths_of_data or counts, key=counts.__getitem__)
    return width, widths.count(width)


def evident_separator(lines: list[str]) -> str:
    """The one that cuts the most rows into the same number of fields."""

    def agreement(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        try:
            width, count = usual_width([row for _, row in split_lines(lines, separator)])
        except csv.Error:  # With the wrong separator, a wide row is one overlong field.
            return 0
        return count if width > 1 else 0

    best = max(_SEPARATORS, key=agreement)
    if agreement(best):
        return best
    num_filled = sum(bool(line.strip()) for line in lines)
    return " " if agreement(" ") >= max(1, 0.8 * num_filled - 1) else best


def without_comments(records: list[Record], width: int, separator: str) -> Iterator[Record]:
    """Empties the first lines that start with #, but for a header, as NumPy writes one."""
    comments = list(itertools.takewhile(lambda record: _is_comment(record[1]), records))
    for line, row in comments:
        fields = row[1:] if separator == " " and row[0] == "#" else row
        is_last = line == comments[-1][0]
        may_be_header = is_last and (len(fields) == width or fields[:1] == ["#"])
        yield line, fields if may_be_header else []
    yield from records[len(comments) :]


def _is_comment(row: list[str]) -> bool:
    return bool(row) and bool(re.match(r"#([ #!]|$)", row[0]))


def are_wrapped(lines: list[str]) -> bool:
    """Whether each line is one quoted field, as after a spreadsheet took it for one cell."""
    filled = [line for line in lines if line.strip()]
    has_separator = any(all(mark in line for line in filled) for mark in _SEPARATORS)
    return len(filled) > 1 and has_separator and all(map(_IN_QUOTES.fullmatch, filled))


def unwrapped(line: str) -> str:
    return line.strip()[1:-1].replace('""', '"') + "\n"
