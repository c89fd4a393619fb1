"""How a text file's lines are cut into fields."""

import re
from collections import Counter
from collections.abc import Callable

_SEPARATORS = "\t;|,"  # Commas come last, since they also stand inside numbers.
SPACES = "\x1f"  # It takes the place of the spaces between two fields.
_QUOTED = re.compile(r'"(?<![^\s,;|]")(?:[^"]+|"")*+("|\Z)')
_BETWEEN_SPACES = re.compile(r'"((?:[^"]|"")*+)"(?=[ \t\n]|$)|([^ \t\n]+)')


def find_dialect(lines: list[str]) -> tuple[str, Callable[[str], str] | None]:
    """The separator that cuts the most lines alike, and what makes a line fit for the parser."""
    filled = [line.strip() for line in lines if line.strip()]
    if filled and all(map(_QUOTED.fullmatch, filled)):  # A spreadsheet took each for one cell.
        separator, rewrite = find_dialect([_unwrapped(line) for line in lines])
        if separator in _SEPARATORS and all(separator in line for line in filled):
            return separator, lambda line: (rewrite or str)(_unwrapped(line))
    agreement = {}
    for separator in _SEPARATORS:
        width, count = usual_width(lines, separator)
        agreement[separator] = count if width > 1 else 0
    best = max(agreement, key=agreement.__getitem__)
    if not agreement[best]:
        width, count = usual_width(list(map(between_spaces, lines)), SPACES)
        if width > 1 and count >= 0.8 * len(filled) - 1:
            return SPACES, between_spaces
    before_quote = re.compile(f'(?<=[{best}]) +(?="[^"])')
    if any(map(before_quote.search, (line for line in lines if ' "' in line))):
        return best, lambda line: before_quote.sub("", line)
    return best, None


def _unwrapped(line: str) -> str:
    return line.strip()[1:-1].replace('""', '"') + "\n"


def between_spaces(line: str) -> str:
    """Only a whole field stands in quotes. Among word vectors, a quote is a word like any other."""
    if '"' in line:
        fields = [word or text.replace('""', '"') for text, word in _BETWEEN_SPACES.findall(line)]
    else:
        fields = list(filter(None, line.rstrip("\n").replace("\t", " ").split(" ")))
    return SPACES.join(fields) + "\n"


def fields_of(line: str, separator: str) -> list[str]:
    """Enough to count them. Text in quotes is blotted out."""
    return (line if separator == SPACES else _QUOTED.sub('"x"', line)).split(separator)


def usual_width(lines: list[str], separator: str) -> tuple[int, int]:
    """The number of fields that the later lines have, and how many of all lines have it."""
    text = "".join(lines) if separator == SPACES else _QUOTED.sub("x", "".join(lines))
    widths = [line.count(separator) + 1 for line in text.split("\n") if line.strip()] or [1]
    counts = Counter(widths[len(widths) // 2 :])
    # Notes and titles have one field, so they win only by far.
    widths_of_data = [width for width in counts if width > 1 and 4 * counts[width] >= counts[1]]
    width = max(widths_of_data or counts, key=lambda width: (counts[width], widths.count(width)))
    return width, widths.count(width)
