"""Numbers as people and spreadsheets write them."""

import contextlib
import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from idsam.data.tables.names import FULL_WIDTH

# In lower case. These mean "missing" in any column.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"}
)
# Among words these may be a category, as "-" is beside "+".
_MISSING_NUMBER = MISSING | {"none", "missing", "unknown", "n.d.", "k.a."}
_MISSING_NUMBER |= {".", "..", "-", "--", "\u2013", "\u2014"}
_GAPS = pa.array(_MISSING_NUMBER)

_LOOKALIKES = FULL_WIDTH | str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u3000\u2019", "--    '", "\u200b\ufeff\u200e\u200f"
)
_ANY_NOTATION = re.compile(r"[^\w#]{0,3}\d[\d.,'\s]*(e[+-]?\d+)?\W{0,3}|[+-]?inf", re.IGNORECASE)
_FEW_VALUES = 32


def _written_with(decimal: str, thousands: str) -> str:
    """The pattern of a number with this decimal mark. India groups by two, then three."""
    grouped = (
        rf"[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    )
    return rf"^[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?$"


_WITH_POINT, _WITH_COMMA = _written_with(r"\.", ","), _written_with(",", r"\.")


class Notation(NamedTuple):
    decimal: str | None = None  # The decimal mark, if the user or the table's cells tell it.
    separator: str | None = None  # Between semicolons, 1.234 may well be a thousand and more.
    missing: frozenset[str] = frozenset()  # The user's words for it, in lower case.


class Numbers(NamedTuple):
    values: np.ndarray  # float64. NaN where a cell is missing, stray or unclear.
    is_stray: np.ndarray  # Text that is no number.
    is_unclear: np.ndarray  # Such as 1,234, while the decimal mark is unknown.


def is_number(cell: str) -> bool:
    """Whether a cell has the look of a number."""
    return bool(_ANY_NOTATION.fullmatch(cell))


def is_word(cell: str) -> bool:
    return cell.lower() not in _MISSING_NUMBER and not is_number(cell)


def parse(cells: pa.ChunkedArray, notation: Notation) -> Numbers:
    """Each cell on its own, but for 1,234 and 1.234, which the column's other cells settle."""
    if (values := _plain(cells, notation)) is not None:
        return Numbers(values, *np.zeros((2, len(values)), bool))
    distinct = pc.unique(cells)
    if len(distinct) <= _FEW_VALUES:
        distinct = distinct.sort()
        parsed = _parse_few(tuple(distinct.to_pylist()), notation)
    else:
        parsed = _parse_each(distinct, notation)
    codes = pc.index_in(cells, distinct).to_numpy()
    return Numbers(*(part[codes] for part in parsed))


def evident_decimal(columns: list[pa.ChunkedArray]) -> str | None:
    """The mark of most of the first rows' cells that can be read in one way only."""
    columns = columns[:: 1 + len(columns) // 1000]
    heads = [chunk for each in columns for chunk in each[: 50_000 // len(columns)].chunks]
    cells = pa.chunked_array(heads, pa.string()).combine_chunks()
    marked = cells.filter(pc.match_substring_regex(cells, r"\d[.,]\d"))
    bare, _ = _undressed(_lowered(marked))
    return _majority(_matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA))


def _plain(cells: pa.ChunkedArray, notation: Notation) -> np.ndarray | None:
    """The quick way, for nothing but gaps and numbers as programs write them."""
    if cells.type != pa.string():
        return cells.cast(pa.float64(), safe=False).to_numpy()
    if notation.decimal == "," or (notation.decimal is None and notation.separator == ";"):
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".") if notation.decimal else cells
    for step in (lambda part: part, _without_gaps):
        with contextlib.suppress(pa.ArrowInvalid):
            step(cells[:200]).cast(pa.float64())  # Arrow is slow to fail on a whole column.
            return step(cells).cast(pa.float64()).to_numpy()
    return None


def _without_gaps(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
    return pc.if_else(pc.is_in(trimmed, _GAPS), None, trimmed)


@functools.lru_cache(1024)
def _parse_few(texts: tuple[str | None, ...], notation: Notation) -> Numbers:
    """Thousands of columns may hold the same few words, as genotypes do."""
    return _parse_each(pa.array(texts, pa.string()), notation)


def _parse_each(cells: pa.Array, notation: Notation) -> Numbers:
    text = _lowered(cells)
    bare, divisors = _undressed(text)
    by_point, by_comma = _matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA)
    decimal = _majority(by_point, by_comma) or notation.decimal
    is_marked = _matches(bare, "[.,]" if notation.separator == ";" else ",")
    is_unclear = by_point & by_comma & is_marked & (decimal is None)
    uses_comma = by_comma & (~by_point | (decimal == ","))
    with_commas = pc.replace_substring(pc.replace_substring_regex(bare, "[. ']", ""), ",", ".")
    plain = pc.if_else(uses_comma, with_commas, pc.replace_substring_regex(bare, "[, ']", ""))
    is_numeric = by_point | by_comma | _matches(bare, "^[+-]?inf(inity)?$")
    readable = pc.if_else(is_numeric & ~is_unclear, plain, None)
    values = readable.cast(pa.float64()).to_numpy(zero_copy_only=False) / divisors
    is_missing = np.asarray(pc.is_in(text, pa.array(_MISSING_NUMBER | notation.missing)))
    return Numbers(values, ~is_numeric & ~is_missing, is_unclear)


def _lowered(cells: pa.Array) -> pa.Array:
    text = cells.fill_null("")
    if not np.all(pc.string_is_ascii(text)):
        text = pa.array([cell.translate(_LOOKALIKES) for cell in text.to_pylist()], pa.string())
    return pc.utf8_lower(pc.utf8_trim(text, " \t\r\n\0"))


def _undressed(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Digits and marks with the sign in front, and 100 where a percent sign stood, else 1."""
    divisors = np.where(_matches(text, r"%\)?$"), 100.0, 1.0)
    for pattern, replacement in (
        (r"""^(?:'|=")([^'"]*)['"]?$""", r"\1"),  # How spreadsheets are made to keep text.
        (r"^([(+-]?)(?:r\$|us\$|\p{Sc}) *", r"\1"),
        (r" *(?:\p{Sc}|%)([)-]?)$", r"\1"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
        (r"^true$", "1"),
        (r"^false$", "0"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement, max_replacements=1)
    return text, divisors


def _majority(by_point: np.ndarray, by_comma: np.ndarray) -> str | None:
    points, commas = (by_point & ~by_comma).sum(), (by_comma & ~by_point).sum()
    return None if points == commas else "." if points > commas else ","


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern))
