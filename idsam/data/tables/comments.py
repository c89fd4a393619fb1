"""The comments above a table in text. Simulations and NumPy put the header among them."""

import itertools
import re

from idsam.data.tables.dialect import SPACES
from idsam.data.tables.numbers import is_word

_MARK = re.compile(r"(#[#!]\S*|#[-=*]+|[#%@]+|//)(\s+|$)")
_KEYWORD = re.compile(r"FIELDS\s+|(?i:fields|columns):\s*")
_LAST_LINES = 3  # Units and a rule may stand between the header and the data.


def is_comment(line: str) -> bool:
    return bool(_MARK.match(line))


def leading_comments(lines: list[str]) -> list[str]:
    """With the blank lines among them."""
    found = list(itertools.takewhile(lambda line: is_comment(line) or not line.strip(), lines))
    return found if any(map(is_comment, found)) else []


def header_among(comments: list[str], separator: str, width: int) -> str | None:
    """The comment that names `width` columns, as a line of the table. It still begins with #."""
    lines = [line for line in comments if line.strip()]
    texts = [_MARK.sub("", line, 1).strip() for line in lines]
    announced = [text[found.end() :] for text in texts if (found := _KEYWORD.match(text))]
    for text in announced:
        if names := _names_in(text, width):
            return _as_line(names, separator)
    for line, text in list(zip(lines, texts, strict=True))[: -_LAST_LINES - 1 : -1]:
        if separator != SPACES and separator in line and line is lines[-1]:
            return line  # Its mark may be part of a name, as in "% cover".
        if not line.startswith("@") and (names := _names_in(text, width)):
            return _as_line(names, separator)
    return None


def _names_in(text: str, width: int) -> list[str] | None:
    """Units repeat or stand in brackets, and a rule has no letters."""
    for parts in (text.split("\t"), text.split(","), text.split()):
        names = [part.strip(' "') for part in parts]
        are_names = all(is_word(name) and re.match(r"[^(\[]*\w", name) for name in names)
        if len(set(names)) == len(names) == width and are_names:
            return names
    return None


def _as_line(names: list[str], separator: str) -> str:
    return f"# {separator.join(name.replace(separator, ' ') for name in names)}\n"
