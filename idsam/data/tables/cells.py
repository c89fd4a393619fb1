"""One column's cells, which can be read as numbers or as text."""

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from idsam.data.tables import numbers
from idsam.data.tables.names import narrowed, tidy
from idsam.data.tables.table import Numbers, Texts

_WHOLE_WITH_MARK = re.compile(r"[+-]?\d{1,15}(\.0*|,00?)|[+-]?\d(\.\d+)?[eE]\+\d\d?", re.ASCII)
_DECIMAL_SAMPLE_CELLS = 200_000


@dataclass(frozen=True)
class Cells:
    """Text as it was written, or the typed values of a format that has types."""

    array: pa.ChunkedArray

    @classmethod
    def of_objects(cls, values: Sequence[Any]) -> Self:
        """From Python's values, of which None and "" are missing."""
        if all(type(value) is float or value is None or value == "" for value in values):
            floats = [None if value == "" else value for value in values]
            return cls(pa.chunked_array([pa.array(floats, pa.float64())]))
        return cls(pa.chunked_array([pa.array(map(_unambiguous, values), pa.string())]))

    @property
    def is_text(self) -> bool:
        return self.array.type in (pa.string(), pa.large_string())

    @property
    def is_numeric(self) -> bool:
        kind = self.array.type
        tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null)
        return any(test(kind) for test in tests)

    @property
    def is_categorical(self) -> bool:
        return pa.types.is_dictionary(self.array.type)

    @property
    def is_nested(self) -> bool:
        """Lists, records and bytes: neither numbers nor text."""
        kind = self.array.type
        return pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary())

    def take(self, rows: np.ndarray | slice) -> "Cells":
        return Cells(self.array[rows] if isinstance(rows, slice) else self.array.take(rows))

    def numbers(self, decimal: str | None, trust_points: bool = True) -> Numbers:
        if self.is_numeric:
            return numbers.clean(self.array.cast(pa.float64(), safe=False).to_numpy())
        if self.is_text:
            return numbers.parse(self.array, decimal, trust_points)
        return Cells.of_objects(self.array.to_pylist()).numbers(decimal, trust_points)

    def texts(self) -> Texts:
        array = self.array.cast(self.array.type.value_type) if self.is_categorical else self.array
        distinct = pc.unique(array)
        spelt = [canonical(as_text(value)) for value in distinct.to_pylist()]
        present = set(spelt)
        # An Asian keyboard slips into wide letters. They stay where nothing shows them a slip.
        spelt = [narrow if (narrow := narrowed(text)) in present else text for text in spelt]
        values = sorted(set(spelt))
        positions = {value: position for position, value in enumerate(values)}
        codes = np.array([positions[value] for value in spelt], np.int32)
        return Texts(values, codes[pc.index_in(array, distinct).to_numpy()])

    def as_written(self) -> list[str]:
        return [as_text(value).strip() for value in self.array.to_pylist()]

    def text_at(self, row: int) -> str:
        return as_text(self.array[row].as_py()).strip()

    def is_blank(self) -> np.ndarray:
        if not self.is_text:
            return self.array.is_null().to_numpy()
        return pc.equal(pc.utf8_trim_whitespace(self.array), "").fill_null(True).to_numpy()

    def equals(self, text: str) -> np.ndarray:
        if not self.is_text:
            return np.zeros(len(self.array), bool)
        trimmed = pc.utf8_trim(self.array, " \ufeff")
        return pc.equal(trimmed, text.strip()).fill_null(False).to_numpy()

    def has_leading_zeros(self) -> bool:
        """Whether a cell is written as a code such as 007 is."""
        if not self.is_text:
            return False
        return bool(pc.any(pc.match_substring_regex(self.array, r"^ *0+[1-9]")).as_py())


def as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime.timedelta):
        return str(value.total_seconds())
    return str(value)


def canonical(text: str) -> str:
    """One spelling of a label or category: 1.0 is 1, and "" stands for missing. Case is kept."""
    text = tidy(text)
    # As they are written here, these are a name and sodium.
    if text.lower() in numbers.MISSING and text not in ("Nan", "Nat", "nat", "Na"):
        return ""
    if _WHOLE_WITH_MARK.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return str(int(value))
    return text


def evident_decimal(columns: Iterable[Cells]) -> str | None:
    """The decimal mark that the first rows of the text columns show."""
    arrays = [column.array for column in columns if column.is_text]
    arrays = arrays[:: 1 + len(arrays) // 1000]
    heads = [array[: _DECIMAL_SAMPLE_CELLS // len(arrays)].cast(pa.string()) for array in arrays]
    chunks = [chunk for head in heads for chunk in head.chunks]
    return numbers.evident_decimal(pa.concat_arrays(chunks)) if chunks else None


def _unambiguous(value: Any) -> str:
    """A true number among text. A further zero keeps 1.234 from being read as thousands."""
    text = as_text(value)
    needs_zero = not isinstance(value, str) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return f"{text}0" if needs_zero else text
