"""One column's cells, which can be read as numbers or as text."""

import dataclasses
import datetime
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from idsam.data.tables.names import FULL_WIDTH, tidy
from idsam.data.tables.numbers import MISSING, Notation, Numbers, parse

log = logging.getLogger(__name__)

_WHOLE_WITH_MARK = re.compile(r"[+-]?\d{1,15}(\.0*|,00?)|[+-]?\d(\.\d+)?[eE]\+\d\d?", re.ASCII)
_WRITTEN_VECTOR = re.compile(r"\[\s*[-+.\deE]+([\s,]+[-+.\deE]+)+\s*\]")
_NOT_MISSING = ("Nan", "Nat", "nat", "Na")  # As they are written here, names and sodium.


class Texts(NamedTuple):
    values: list[str]  # Distinct and sorted. A missing cell is "".
    codes: np.ndarray  # Each row's position in `values`.

    def counts(self, rows: np.ndarray | slice = slice(None)) -> dict[str, int]:
        counts = np.bincount(self.codes[rows], minlength=len(self.values)).tolist()
        return {value: count for value, count in zip(self.values, counts, strict=True) if count}

    @property
    def is_filled(self) -> np.ndarray:
        return self.codes >= (self.values[0] == "")


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pa.ChunkedArray  # Text as it was written, or the numbers of a format that has types.
    is_index: bool = False  # As pandas calls it.
    is_categorical: bool = False
    notation: Notation = dataclasses.field(default_factory=Notation)

    @property
    def is_text(self) -> bool:
        return self.cells.type == pa.string()

    @property
    def is_opaque(self) -> bool:
        """Lists, records and bytes: neither numbers nor text."""
        return pa.types.is_nested(self.cells.type) or "binary" in str(self.cells.type)

    @cached_property
    def numbers(self) -> Numbers:
        return parse(self.cells, self.notation)

    @cached_property
    def texts(self) -> Texts:
        distinct = pc.unique(self.cells)
        missing = self.notation.missing or MISSING
        spelt = [_canonical(as_text(value), missing) for value in distinct.to_pylist()]
        present = set(spelt)
        # An Asian keyboard slips into wide letters. They stay where nothing shows them a slip.
        spelt = [
            slim if (slim := text.translate(FULL_WIDTH)) in present else text for text in spelt
        ]
        values = sorted(set(spelt))
        positions = {value: position for position, value in enumerate(values)}
        codes = np.array([positions[value] for value in spelt], np.int32)
        return Texts(values, codes[pc.index_in(self.cells, distinct).to_numpy()])

    @cached_property
    def num_distinct(self) -> int:
        return pc.count_distinct(self.cells).as_py()

    def take(self, rows: np.ndarray | slice) -> "Column":
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows)
        return dataclasses.replace(self, cells=cells)

    def as_written(self, rows: slice = slice(None)) -> list[str]:
        return [as_text(value).strip() for value in self.cells[rows].to_pylist()]

    def text_at(self, row: int) -> str:
        return as_text(self.cells[row].as_py()).strip()

    def is_blank(self) -> bool:
        return not any(self.as_written(slice(1))) and bool(self.equals("").all())

    def has_leading_zeros(self) -> bool:
        """Whether a cell is written as a code such as 007 is."""
        return bool(pc.any(pc.match_substring_regex(pc.unique(self.cells), "^ *0+[1-9]")).as_py())

    def equals(self, text: str) -> np.ndarray:
        """Which cells hold the text, but for spaces around it. An empty cell holds ""."""
        if not self.is_text:
            return self.cells.is_null().to_numpy() & (not text)
        return pc.equal(pc.utf8_trim(self.cells.fill_null(""), " \t\xa0\ufeff"), text).to_numpy()


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return "" if value is None else str(value)


def cells_of(values: Sequence[Any]) -> pa.ChunkedArray:
    """From Python's values, of which None and "" are missing."""
    if all(type(value) is float or value is None or value == "" for value in values):
        return pa.chunked_array([[None if v == "" else v for v in values]], pa.float64())
    return pa.chunked_array([[_unambiguous(value) or None for value in values]], pa.string())


def by_name(columns: Iterable[Column]) -> dict[str, Column]:
    """With a name for every column, none twice, and a column for each position of a vector."""
    named, seen = {}, Counter[str]()
    for number, column in enumerate((each for c in columns for each in _spread(c)), 1):
        name = tidy(column.name) or f"column{number}"
        seen[name] += 1
        name = name if seen[name] == 1 else f"{name}#{seen[name]}"
        named[name] = dataclasses.replace(column, name=name)
    if repeated := [name for name, count in seen.items() if count > 1]:
        log.warning("Several columns are called %r. The later ones get #2 and so on", repeated[0])
    return named


def _canonical(text: str, missing: frozenset[str]) -> str:
    """One spelling of a label or category: 1.0 is 1, and "" stands for missing. Case is kept."""
    text = tidy(text)
    if _WHOLE_WITH_MARK.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        text = str(int(value))
    return "" if text.lower() in missing and text not in _NOT_MISSING else text


def _unambiguous(value: Any) -> str:
    """A true number among text. A further zero keeps 1.234 from being read as thousands."""
    text = as_text(value)
    needs_zero = not isinstance(value, str) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return f"{text}0" if needs_zero else text


def _spread(column: Column) -> Iterator[Column]:
    """A vector in each cell, as embeddings are stored, becomes `name[0]`, `name[1]` and so on."""
    vectors = _split(column.cells) if column.is_text else column.cells
    if re.fullmatch(r"\w*list<\w+: (u?int\d+|\w*float|double).*", str(vectors.type)):
        lengths = pc.unique(pc.list_value_length(vectors)).drop_null().to_pylist()
        if len(lengths) == 1:
            for at in range(lengths[0]):
                yield Column(f"{column.name}[{at}]", pc.list_element(vectors, at).cast("float64"))
            return
    yield column


def _split(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of numbers from text such as [0.5, 1.5], as Python and NumPy print them."""
    heads = (cells[row].as_py() for row in range(min(len(cells), 20)))
    if not _WRITTEN_VECTOR.fullmatch(next(filter(None, heads), "")):
        return cells
    inner = pc.utf8_trim(cells, "[] \n")
    words = pc.split_pattern_regex(pc.if_else(pc.equal(inner, ""), None, inner), r"[\s,]+")
    try:
        return words.cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        return cells
