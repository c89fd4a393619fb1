"""A table as it was read: its columns, what each is for, and what is in doubt."""

import functools
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from idsam.common.phrases import quoted
from idsam.data.tables.names import natural_order, option

if TYPE_CHECKING:  # pyarrow is slow to import.
    from idsam.data.tables.column import Column

MAX_CATEGORIES = 100
NUMBER, CATEGORY = "number", "category"
# The other kinds say why a column is left out. Runs store these words.
LABELS, GROUPS = "the labels", "the groups"
IGNORED, IDENTIFIER = "ignored", "an index or identifier"
DATES, EMPTY, OPAQUE = "dates or times", "empty", "neither numbers nor text"
FREE_TEXT, ONE_TEXT = "text that differs from row to row", "the same text in every row"
WITH_UNITS = "numbers with units or other text"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """As rows it gives its `features`: numbers as they are, and a hash of each category."""

    source: str  # What messages call it.
    columns: dict[str, "Column"]
    lines: np.ndarray  # Each row's number in the source.
    separator: str | None = None  # None unless the source is text.
    decimal: str | None = None
    num_left_out: int = 0  # Notes, totals and rows without a label. Blank rows do not count.
    kinds: dict[str, str] = field(default_factory=dict)
    chosen: list[str] | None = None  # See `numbers`.
    identifier: str | None = None  # The column that names the rows.
    doubts: tuple[str, ...] = ()  # They stop whoever would learn from the table.
    dtype: np.dtype = field(default=np.dtype(np.float64))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        block = np.empty((len(self.features), len(indices)))
        for values, name in zip(block, self.features, strict=True):
            if self.kinds.get(name) == CATEGORY:
                texts = self.columns[name].texts
                hashes = np.array([zlib.crc32(value.encode()) for value in texts.values])
                values[:] = hashes[texts.codes[indices]]
            else:
                self.columns[name].numbers.values.take(indices, out=values, mode="wrap")
        return block.T

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.features)

    @functools.cached_property
    def features(self) -> list[str]:
        """Sorted by name, unless they were chosen."""
        return self.chosen or sorted(self.of_kind(NUMBER, CATEGORY), key=natural_order)

    def doubting(self, doubts: Iterable[str]) -> "Table":
        return replace(self, doubts=(*self.doubts, *doubts))

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in kinds]

    def numbers(self, names: Iterable[str]) -> "Table":
        """The table that gives just these columns, as numbers."""
        return replace(self, chosen=list(names), kinds={})

    def without(self, rows: np.ndarray, are_counted: bool = True) -> "Table":
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self)), rows)
        columns = {name: column.take(kept) for name, column in self.columns.items()}
        count = self.num_left_out + are_counted * len(rows)
        return replace(self, columns=columns, lines=self.lines[kept], num_left_out=count)

    def with_notation(self, decimal: str | None, **parts: Any) -> "Table":
        # All columns have one notation.
        notation = next(iter(self.columns.values())).notation._replace(decimal=decimal, **parts)
        columns = {n: replace(column, notation=notation) for n, column in self.columns.items()}
        return replace(self, columns=columns, decimal=decimal)

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def faulty_cells(self, names: Iterable[str]) -> Iterator[str]:
        """For each of these columns, the first cell that is no finite number and is not missing."""
        for name in names:
            values, is_stray, is_unclear = self.columns[name].numbers
            if not (is_faulty := is_stray | is_unclear | np.isinf(values)).any():
                continue
            row = int(is_faulty.argmax())
            cell = f"{self.place(row)}: {quoted([self.columns[name].text_at(row)])} in the column"
            if is_unclear[row]:
                yield (
                    f"{cell} {name!r} may have a decimal mark or a thousands separator. Set "
                    f"{option('decimal')} to the decimal mark, '.' or ','."
                )
            else:
                yield (
                    f"{cell} {name!r} is not a finite number ({is_faulty.sum():,} in all). Correct "
                    "it, or empty the cell to mark it as missing."
                )


def is_table(examples: Any) -> TypeGuard[Table]:
    """Whether the examples have named columns."""
    return isinstance(examples, Table)
