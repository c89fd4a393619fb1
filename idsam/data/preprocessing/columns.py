"""The preprocessor of tables and of any other rows of features."""

import dataclasses
import logging
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from idsam.common.arrays import Rows, materialise
from idsam.common.errors import InputError, check_choice
from idsam.common.phrases import counted, quoted
from idsam.data.array_likes import SparseRows
from idsam.data.preprocessing.categories import with_categories
from idsam.data.preprocessing.protocol import Scaling
from idsam.data.preprocessing.table_survey import survey_table
from idsam.data.preprocessing.units import (
    ScaledRows,
    Units,
    count_missing,
    measure_units,
    scaled_numbers,
)
from idsam.data.tables.names import match, natural_order
from idsam.data.tables.table import Table, is_table, option

__all__ = ["SCALES", "Columns", "Features", "chosen_scale", "is_table"]

log = logging.getLogger(__name__)

SCALES = ("standard", "none")
_MAX_EAGER_BYTES = 2**29


class Features(NamedTuple):
    rows: Rows
    num_filled: int  # Missing numbers that were given the median.


@dataclass(frozen=True)
class Columns:
    """Which columns are features, and how each is filled, scaled or coded.

    The features are the numbers, then the categories, each sorted by name. So the order of a
    file's columns changes nothing.
    """

    scale: str
    # `Units`, for each column of numbers.
    fill: list[float]
    centre: list[float]
    spread: list[float]
    limit: list[float]
    numbers: list[str] | None = None  # None for an array, whose columns have no names.
    categories: list[list[str]] = field(default_factory=list)  # A name, and then its levels.
    left_out: dict[str, str] = field(default_factory=dict)  # With the reason.
    identifier: str | None = None  # The column that named the training rows.
    # The training file's notation, which settles 1,234 in a few rows that are written alike.
    separator: str | None = None
    decimal: str | None = None

    @classmethod
    def fit(cls, examples: Rows, rows: np.ndarray, scale: str | None = None) -> Self:
        scale = chosen_scale(scale, examples)
        if not is_table(examples):
            _check_flat(examples, "The data")
            if scale == "standard":
                count_missing(examples, rows, "The data", scale)
            return cls(scale, *(part.tolist() for part in measure_units(examples, rows, scale)))
        survey = survey_table(examples, rows, scale)
        units = np.concatenate([np.empty((4, 0)), *survey.units], axis=1)
        categories = [[name, *levels] for name, levels in survey.categories.items()]
        categories.sort(key=lambda entry: natural_order(entry[0]))
        fill, centre, spread, limit = units.tolist()
        return cls(
            scale,
            fill,
            centre,
            spread,
            limit,
            numbers=survey.numbers,
            categories=categories,
            left_out=survey.left_out,
            identifier=examples.identifier,
            separator=examples.separator,
            decimal=examples.decimal,
        )

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**record)

    @property
    def scaling(self) -> Scaling:
        return Scaling()

    @property
    def num_features(self) -> int:
        return len(self.fill) + sum(len(levels) for _, *levels in self.categories)

    @property
    def feature_columns(self) -> list[str]:
        """For each feature, the column that it comes from."""
        names = self.numbers or [f"column{at + 1}" for at in range(len(self.fill))]
        coded = [name for name, *levels in self.categories for _ in levels]
        return [names[at] for at in self._order()] + coded

    def prepare(self, examples: Rows, name: str) -> Rows:
        return self.features(examples, name).rows

    def features(self, examples: Rows, name: str, dtype: Any = np.float32) -> Features:
        """As `prepare`, with a count of what was filled. Large or sparse rows stay lazy."""
        rows, num_filled = (
            self._of_table(examples, np.dtype(dtype))
            if is_table(examples)
            else self._of_array(examples, name, np.dtype(dtype))
        )
        if num_filled:
            log.info("%s: filled %s with the median", name, counted(num_filled, "missing number"))
        size = len(rows) * self.num_features * rows.dtype.itemsize
        is_lazy = size > _MAX_EAGER_BYTES or isinstance(examples, SparseRows)
        if not is_lazy and not isinstance(rows, np.ndarray):
            rows = materialise(rows, np.arange(len(rows)), size)
        return Features(rows, num_filled)

    def _order(self) -> np.ndarray:
        """For each feature that is a number, its position in `numbers`."""
        names, positions = self.numbers or [], range(len(self.fill))
        ordered = sorted(positions, key=lambda at: natural_order(names[at])) if names else positions
        return np.array(ordered, int)

    def _units(self) -> Units:
        return Units(*map(np.array, (self.fill, self.centre, self.spread, self.limit)))

    def _of_array(self, examples: Rows, name: str, dtype: np.dtype) -> Features:
        _check_flat(examples, name)
        if self.categories or examples.shape[1] != len(self.fill):
            names = [*(self.numbers or ()), *(column for column, *_ in self.categories)]
            wanted = f"a table with the columns {quoted(names)}" if names else len(self.fill)
            found = counted(examples.shape[1], "unnamed column")
            message = f"{name} has {found}, and the model takes {wanted}."
            if examples.shape == (len(self.fill), 1) and not self.categories:
                message += f" If it is one example, give it the shape (1, {len(self.fill)})."
            raise InputError(message)
        num_filled = count_missing(examples, np.arange(len(examples)), name, self.scale)
        rows = ScaledRows(examples, self._units(), self._order() if self.numbers else None, dtype)
        return Features(rows, num_filled)

    def _of_table(self, table: Table, dtype: np.dtype) -> Features:
        if table.decimal is None and table.separator == self.separator:
            table = dataclasses.replace(table, decimal=self.decimal)
        positions, order = self._positions(table), self._order()
        units = Units(*(part[order] for part in self._units()))
        numbers, num_filled = scaled_numbers(table, [positions[at] for at in order], units, dtype)
        if not self.categories:
            return Features(numbers, num_filled)
        levels = [levels for _, *levels in self.categories]
        rows = with_categories(numbers, table, positions[len(order) :], levels)
        return Features(rows, num_filled)

    def _positions(self, table: Table) -> list[int]:
        """Where the table has the numbers, and then the categories."""
        if self.numbers is None:
            roles = {table.labels, table.identifier, *table.declared.get("ignore", ())}
            is_whole = len(table.names) == len(self.fill) and table.labels not in table.names
            positions = [at for at, name in enumerate(table.names) if is_whole or name not in roles]
            if len(positions) != len(self.fill):
                raise InputError(
                    f"{table.source} has {counted(len(positions), 'column')} of features, and the "
                    f"model takes {len(self.fill):,}, in the order of the array that it was fed."
                )
            return positions
        wanted = [*self.numbers, *(name for name, *_ in self.categories)]
        found = match(wanted, table.names)
        if absent := [name for name, at in zip(wanted, found, strict=True) if at is None]:
            raise InputError(
                f"{table.source} lacks {counted(len(absent), 'column')} of the training table: "
                f"{quoted(absent)}. Add what is lacking, empty if its values are unknown. "
                f"The columns found are: {quoted(table.names, 20)}."
            )
        return [position for position in found if position is not None]


def chosen_scale(scale: str | None, examples: Rows) -> str:
    """Named columns each have their own unit. An array's, such as an embedding's, share one."""
    if scale is None:
        return "standard" if is_table(examples) else "none"
    check_choice(option("scale"), scale, SCALES)
    return scale


def _check_flat(examples: Rows, name: str) -> None:
    if len(examples.shape) != 2:
        raise InputError(
            f"{name} has shape {examples.shape}, where rows of features are needed. To flatten "
            f"each example, set {option('layout')} to features."
        )
