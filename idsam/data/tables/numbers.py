"""Numbers as people and spreadsheets write them."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from idsam.data.tables.names import FULL_WIDTH
from idsam.data.tables.table import Numbers

# In lower case. These mean "missing" in any column.
MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "nat", "null", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"}
)
# Among words these may be a category, as "-" is beside "+".
MISSING_NUMBER = MISSING | {"none", "missing", "unknown", "n.d.", "k.a."}
MISSING_NUMBER |= {".", "..", "-", "--", "\u2013", "\u2014"}

_MISSING_NUMBER = pa.array(sorted(MISSING_NUMBER))
_LOOKALIKES = FULL_WIDTH | str.maketrans(
    "\u2212\u2013\u00a0\u202f\u2009\u3000\u2019", "--    '", "\u200b\ufeff\u200e\u200f"
)
_FEW_VALUES = 32
_EXPONENT = r"(e[+-]?\d+)?"


def _written_with(decimal: str, thousands: str) -> str:
    """The pattern of a number with this decimal mark. India groups by two, then three."""
    grouped = (
        rf"[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+|[1-9]\d?({thousands}\d\d)+{thousands}\d{{3}}"
    )
    return rf"^[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+){_EXPONENT}$"


_WITH_POINT, _WITH_COMMA = _written_with(r"\.", ","), _written_with(",", r"\.")


def parse(cells: pa.ChunkedArray, decimal: str | None, trust_points: bool) -> Numbers:
    """Each cell on its own, but for 1,234 and 1.234, which the column's other cells settle.

    Where they do not, `decimal` does. Without it, `trust_points` reads 1.234 as a little over one.
    """
    values = None
    if decimal == "." or (decimal is None and trust_points):
        values = _plain(cells)
    elif not _any(pc.match_substring(cells, ".")):
        values = _plain(pc.replace_substring(cells, ",", ".") if decimal else cells)
    if values is not None:
        return clean(values)
    distinct = pc.unique(cells)
    if len(distinct) <= _FEW_VALUES:
        distinct = distinct.sort()
        parsed = _parse_few(tuple(distinct.to_pylist()), decimal, trust_points)
    else:
        parsed = _parse_each(distinct, decimal, trust_points)
    codes = pc.index_in(cells, distinct).to_numpy()
    return Numbers(*(part[codes] for part in parsed))


def clean(values: np.ndarray) -> Numbers:
    nowhere = np.zeros(len(values), bool)
    return Numbers(values, nowhere, nowhere)


def evident_decimal(cells: pa.Array) -> str | None:
    """The mark of most of the cells that can be read in one way only."""
    marked = cells.filter(pc.match_substring_regex(cells, r"\d[.,]\d"))
    bare, _ = _undressed(_lowered(marked))
    return _majority(_matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA))


def _plain(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for a column of nothing but numbers as programs write them, and gaps."""
    first = (len(cells) and cells[0].as_py()) or ""
    if first[:1].isalpha() and first.lower() not in MISSING_NUMBER:
        return None  # Arrow is slow to fail, since it tries every cell.
    values = _cast(cells)
    if values is None:
        trimmed = pc.ascii_lower(pc.ascii_trim_whitespace(cells))
        values = _cast(pc.if_else(pc.is_in(trimmed, _MISSING_NUMBER), None, trimmed))
    return values


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    try:
        return cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


@functools.lru_cache(1024)
def _parse_few(texts: tuple[str | None, ...], decimal: str | None, trust_points: bool) -> Numbers:
    """Thousands of columns may hold the same few words, as genotypes do."""
    return _parse_each(pa.array(texts, pa.string()), decimal, trust_points)


def _parse_each(cells: pa.Array, decimal: str | None, trust_points: bool) -> Numbers:
    text = _lowered(cells)
    bare, divisors = _undressed(text)
    by_point, by_comma = _matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA)
    is_unclear = by_point & by_comma & _matches(bare, "[.,]")
    decimal = _majority(by_point, by_comma) or decimal
    if decimal:
        is_unclear[:] = False
    elif trust_points:
        is_unclear &= _matches(bare, ",")
    uses_comma = by_comma & (~by_point | (decimal == ","))
    with_commas = pc.replace_substring(pc.replace_substring_regex(bare, "[. ']", ""), ",", ".")
    plain = pc.if_else(uses_comma, with_commas, pc.replace_substring_regex(bare, "[, ']", ""))
    is_number = by_point | by_comma | _matches(bare, "^[+-]?inf(inity)?$")
    readable = pc.if_else(is_number & ~is_unclear, plain, None)
    values = readable.cast(pa.float64()).to_numpy(zero_copy_only=False) / divisors
    is_missing = pc.is_in(text, _MISSING_NUMBER).to_numpy(zero_copy_only=False)
    return Numbers(values, ~is_number & ~is_missing, is_unclear)


def _lowered(cells: pa.Array) -> pa.Array:
    text = cells.fill_null("")
    if _any(pc.invert(pc.string_is_ascii(text))):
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
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _any(flags: pa.Array) -> bool:
    return bool(pc.any(flags).as_py())
