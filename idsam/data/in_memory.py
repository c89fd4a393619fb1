"""The points that a library call measures: as they are given, with nothing scaled or filled."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from idsam.common.arrays import Rows, row_size
from idsam.common.errors import InputError
from idsam.data.array_likes import as_array, checked, is_frame
from idsam.data.dataset import ReadOptions
from idsam.data.named_columns import by_column_name, column_names
from idsam.data.tables.table import is_table

if TYPE_CHECKING:
    from idsam.data.preprocessing.columns import Columns


@dataclass(frozen=True, eq=False)
class Reference:
    """Points among which others are looked up, and what it takes to read those in the same way."""

    rows: Rows
    columns: "Columns | None" = None  # What a table's columns were found to be.

    @classmethod
    def read(cls, x: Any) -> Self:
        return cls(*_read(x))

    def matching(self, x: Any) -> Rows:
        """Other rows, with the same features. Two tables are matched by name, all else by place."""
        if self.columns and row_size(self.rows) > 1 and _is_named_row(x):
            x = x.to_frame().T.infer_objects()
        rows, columns = _read(x, self.columns)
        if isinstance(rows, np.ndarray) and self._is_one_row(rows):
            rows = rows[None]
        wanted = _names(self.rows, self.columns)
        rows = by_column_name(rows, wanted, "The data", _names(rows, columns))
        ours, theirs = self.rows.shape[1:], rows.shape[1:]
        # Pictures of one size but two shapes would be compared pixel by wrong pixel.
        is_flat = min(len(ours), len(theirs)) <= 1
        is_alike = is_flat or _long_sides(ours) == _long_sides(theirs)
        if row_size(rows) != row_size(self.rows) or not is_alike:
            raise InputError(
                f"A row of the data has shape {theirs}, and a row of the reference {ours}. "
                "Give both the same features."
            )
        return rows

    def _is_one_row(self, rows: np.ndarray) -> bool:
        """Such as one vector, or one picture, with no axis for the rows."""
        size = row_size(self.rows)
        return row_size(rows) != size and rows.shape in (self.rows.shape[1:], (size,))


def as_rows(x: Any) -> Rows:
    """`x` as an (n, ...) array of real numbers. Lazy, sparse and mapped rows stay unread.

    A path or a frame is read as `idsam estimate` reads it, but nothing is scaled or filled.
    """
    return _read(x)[0]


def with_reference(x: Any, reference: Any) -> tuple[Rows, Rows | None]:
    """The rows of `x`, and those of any reference, with the same features in the same order."""
    if reference is None:
        return as_rows(x), None
    others = Reference.read(reference)
    return others.matching(x), others.rows


def _read(x: Any, columns: "Columns | None" = None) -> tuple[Rows, "Columns | None"]:
    """A table is read by `columns`, or else by its own, which are given back."""
    if not isinstance(x, str | os.PathLike) and not is_frame(x):
        return as_array(x), None
    # The readers are slow to import.
    from idsam.data.preprocessing.measured import measured_columns, measured_rows
    from idsam.data.readers import sources

    options = ReadOptions(with_labels=False)
    examples = sources.read(x, columns.read_options(options) if columns else options).train.examples
    if not is_table(examples):
        return checked(examples), None
    columns = columns or measured_columns(examples)
    return checked(measured_rows(examples, columns)), columns


def _names(rows: Rows, columns: "Columns | None") -> Sequence[str] | None:
    """Those of the features, if each is a column of the source."""
    return columns.numbers if columns and not columns.categories else column_names(rows)


def _is_named_row(x: Any) -> bool:
    """Such as `frame.loc[7]`."""
    return hasattr(x, "iloc") and x.ndim == 1 and x.index.inferred_type == "string"


def _long_sides(shape: tuple[int, ...]) -> list[int]:
    return [side for side in shape if side > 1]
