"""The preprocessor of tables and of any other rows of features."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from idsam.common.arrays import Rows, materialise, take
from idsam.common.errors import InputError, ask, check_choice
from idsam.common.phrases import counted, quoted
from idsam.data.array_likes import LazyRows
from idsam.data.dataset import ReadOptions
from idsam.data.named_columns import by_column_name, column_names
from idsam.data.preprocessing.categories import choose_levels, with_categories
from idsam.data.preprocessing.protocol import Scaling
from idsam.data.preprocessing.ranges import Ranges
from idsam.data.preprocessing.survey import NumberSurvey, survey_numbers
from idsam.data.tables.limits import max_table_bytes
from idsam.data.tables.names import match, natural_order, option
from idsam.data.tables.table import CATEGORY, IGNORED, LABELS, NUMBER, Table, is_table

log = logging.getLogger(__name__)

SCALES = ("standard", "none")
_MAX_EAGER_BYTES = 2**29
_BLOCK_VALUES = 2**21


class Features(NamedTuple):
    rows: Rows
    num_filled: int  # Missing numbers that were given the median.


@dataclass(frozen=True)
class Columns:
    """Which columns are features, and how each is filled, scaled or coded.

    The features are the numbers, their marks of missing, and the categories, each sorted by name.
    So the order of a file's columns changes nothing.
    """

    scale: str
    # For each column of numbers: `clip((value - centre) / spread, -limit, limit)`. NaN is `fill`.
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
    # Runs of formats 1 and 2 have none of the rest.
    marked: list[int] = field(default_factory=list)  # The numbers that have a mark of missing.
    missing: list[str] = field(default_factory=list)  # As `data.missing`.
    fill_values: list[dict[str, Any]] = field(default_factory=list)  # Those of the training rows.
    # For each column of numbers: its least and greatest value, and what is a speck beside them.
    ranges: list[list[float | None]] | None = None

    @classmethod
    def fit(
        cls,
        examples: Rows,
        rows: np.ndarray,
        scale: str | None = None,
        missing: Sequence[str] = (),
        mark_missing: bool = False,
        survey: NumberSurvey | None = None,  # Of these rows, if the caller has made it.
    ) -> Self:
        """A table's kinds were read off whole columns. All else is learnt from `rows` alone."""
        scale = chosen_scale(scale, examples)
        _check_flat(examples, "The data")
        source, doubts, names, decisions = "The data", [], [], {}
        if is_table(table := examples):
            source, names, decisions = table.source, table.of_kind(NUMBER), _decisions(table, rows)
            other_kinds = f" If it holds no numbers, see {option('categories')} and --ignore."
            doubts = [*table.doubts, *(cell + other_kinds for cell in table.faulty_cells(names))]
            examples = table.numbers(names)
        elif names := list(column_names(examples) or ()):
            decisions = {"numbers": names}
        survey = survey or survey_numbers(examples, rows, missing, names)
        ask(source, doubts + survey.doubts)
        low, high, _ = survey.ranges
        if np.isinf([low, high]).any():
            survey.ranges.count_missing(examples, source, scale)  # It names the cell.
        for found in survey.fill_values:
            cells, where = counted(found["num_cells"], "cell"), quoted(found["columns"])
            log.warning("%.7g means missing, in %s of %s", found["value"], cells, where)
        *units, has_gaps = survey.units(examples, rows, scale)
        ranges = np.array([low, high, survey.speck_sizes()])
        fill, centre, spread, limit = (part.tolist() for part in units)
        return cls(
            *(scale, fill, centre, spread, limit),
            **decisions,
            marked=np.flatnonzero(has_gaps & mark_missing).tolist(),
            missing=list(missing),
            fill_values=survey.fill_values,
            ranges=np.where(np.isnan(ranges), None, ranges).tolist(),  # type: ignore[call-overload]
        )

    @property
    def scaling(self) -> Scaling:
        return Scaling()

    @property
    def feature_columns(self) -> list[str]:
        """For each feature, the column that it comes from."""
        numbers = [self.name_at(at) for part in self._order() for at in part]
        return numbers + [name for name, *levels in self.categories for _ in levels]

    def read_options(self, options: ReadOptions) -> ReadOptions:
        """The options under which a table is read as the training table was, with no guess."""
        kinds = {name: kind for name, kind in self.left_out.items() if name == self.identifier}
        kinds |= self.left_out | dict.fromkeys(self.numbers or (), NUMBER)
        kinds |= {name: CATEGORY for name, *_ in self.categories}
        missing = tuple(self.missing) or options.missing
        return dataclasses.replace(options, kinds=kinds or None, missing=missing)

    def doubt_of_range(self, examples: Rows, name: str) -> str | None:
        """For new rows with a whole column in other units, as far as its values show."""
        ranges, specks = self._ranges()
        found = ranges.misfits(self.numbers_of(examples, name), specks)
        problems = [
            f"{self.name_at(at)!r} runs from {least:.4g} to {most:.4g}, and in training from "
            f"{ranges.low[at]:.4g} to {ranges.high[at]:.4g}"
            for at, (least, most) in found.items()
        ]
        more = f" (and {counted(len(found) - 3, 'more column')})" if len(found) > 3 else ""
        return f"{name}: {'; '.join(problems[:3])}{more}. Check the units." if problems else None

    def prepare(self, examples: Rows, name: str) -> Rows:
        return self.features(examples, name).rows

    def features(self, examples: Rows, name: str, dtype: Any = np.float32) -> Features:
        """As `prepare`, with a count of what was filled. Large or sparse rows stay lazy."""
        numbers, (ranges, _) = self.numbers_of(examples, name), self._ranges()
        if num_filled := ranges.count_missing(numbers, name, self.scale):
            log.info("%s: filled %s with the median", name, counted(num_filled, "missing number"))
        rows = self._scaled(numbers, ranges, np.dtype(dtype))
        every_row = np.arange(len(rows))
        if is_table(examples):
            rows = self.with_categories(materialise(rows, every_row, max_table_bytes()), examples)
        size = len(rows) * rows.shape[1] * rows.dtype.itemsize
        if size <= _MAX_EAGER_BYTES and not isinstance(examples, LazyRows):
            rows = rows if isinstance(rows, np.ndarray) else materialise(rows, every_row, size)
        return Features(rows, num_filled)

    def with_categories(self, numbers: np.ndarray, table: Table) -> Rows:
        if not self.categories:
            return numbers
        names = self._names_in(table)[len(self.fill) :]
        levels = {name: known for name, (_, *known) in zip(names, self.categories, strict=True)}
        return with_categories(numbers, table, levels)

    def is_missing(self, numbers: np.ndarray) -> np.ndarray:
        return np.isnan(self._ranges()[0].cleaned(numbers))

    def _scaled(self, numbers: Rows, ranges: Ranges, dtype: np.dtype) -> Rows:
        """The numbers, filled and scaled, and then their marks of missing."""
        fill, centre, spread, limit = np.array([self.fill, self.centre, self.spread, self.limit])
        order, marked = self._order()
        width = len(order) + len(marked)

        def read(indices: np.ndarray) -> np.ndarray:
            """In blocks, since the work takes several copies in float64."""
            scaled = np.empty((len(indices), width), dtype)
            step = max(1, _BLOCK_VALUES // max(1, width))
            for start in range(0, len(indices), step):
                values = ranges.cleaned(take(numbers, indices[start : start + step]))
                is_missing = np.isnan(values)
                np.copyto(values, fill, where=is_missing)
                with np.errstate(over="ignore"):
                    values -= centre
                    values /= spread
                np.clip(values, -limit, limit, out=values)
                scaled[start : start + step, : len(order)] = values.take(order, axis=1)
                scaled[start : start + step, len(order) :] = is_missing[:, marked]
            return scaled

        return LazyRows(read, (len(numbers), width), dtype)

    def name_at(self, at: int) -> str:
        return self.numbers[at] if self.numbers else f"column{at + 1}"

    def _order(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions in `numbers` of the features that are numbers, and of their marks."""
        order = np.arange(len(self.fill))
        if self.numbers:
            order = np.array(sorted(order.tolist(), key=lambda at: natural_order(self.name_at(at))))
        return order, order[np.isin(order, self.marked)]

    def _ranges(self) -> tuple[Ranges, np.ndarray]:
        low, high, specks = np.array(self.ranges or np.full((3, len(self.fill)), np.nan), float)
        return Ranges(low, high, self.missing), specks

    def numbers_of(self, examples: Rows, name: str) -> Rows:
        if is_table(table := examples):
            if self.decimal and not table.decimal and table.separator == self.separator:
                table = table.with_notation(decimal=self.decimal)
            names = self._names_in(table)[: len(self.fill)]
            ask(table.source, list(table.faulty_cells(names)))
            return table.numbers(names)
        _check_flat(examples, name)
        examples = by_column_name(examples, self.numbers, name)
        if self.categories or examples.shape[1] != len(self.fill):
            names = [*(self.numbers or ()), *(column for column, *_ in self.categories)]
            wanted = f"a table with the columns {quoted(names)}" if names else len(self.fill)
            found = counted(examples.shape[1], "unnamed column")
            message = f"{name} has {found}, and the model takes {wanted}."
            if examples.shape == (len(self.fill), 1) and not self.categories:
                message += f" If it is one example, give it the shape (1, {len(self.fill)})."
            elif len(examples) == len(self.fill) and not self.categories:
                message += " If its columns are the examples, set --layout=examples_last."
            raise InputError(message)
        return examples

    def _names_in(self, table: Table) -> list[str]:
        """What the table calls the numbers, and then the categories."""
        present = [name for name, column in table.columns.items() if not column.is_opaque]
        if self.numbers is None:
            unused = [*table.of_kind(LABELS, IGNORED), table.identifier]
            is_whole = len(present) == len(self.fill) and not table.of_kind(LABELS)
            names = [name for name in present if is_whole or name not in unused]
            if len(names) != len(self.fill):
                raise InputError(
                    f"{table.source} has {counted(len(names), 'column')} of features, and the "
                    f"model takes {len(self.fill):,}, in the order of the array that it was fed."
                )
            return names
        wanted = [*self.numbers, *(name for name, *_ in self.categories)]
        found = dict(zip(wanted, match(wanted, present), strict=True))
        uses = Counter(found.values())  # One column cannot stand for both `a` and `A`.
        if absent := [name for name, at in found.items() if at is None or uses[at] > 1]:
            raise InputError(
                f"{table.source} lacks {counted(len(absent), 'column')} that the model or the "
                f"reference has: {quoted(absent)}. Add what is lacking, empty if its values are "
                f"unknown. The columns found are: {quoted(present, 20)}."
            )
        names = [present[at] for at in found.values() if at is not None]
        repeated = table.columns.keys() - {*names, *self.left_out}
        if twice := [name for name in names if f"{name}#2" in repeated]:
            raise InputError(f"{table.source} has two columns called {quoted(twice)}. Remove one.")
        return names


def chosen_scale(scale: str | None, examples: Rows) -> str:
    """Named columns each have their own unit. An array's, such as an embedding's, share one."""
    if scale is None:
        return "standard" if is_table(examples) else "none"
    check_choice(option("scale"), scale, SCALES)
    return scale


def _decisions(table: Table, rows: np.ndarray) -> dict[str, Any]:
    """What `Columns` stores of a table's kinds. They are logged too."""
    numbers, categories = table.of_kind(NUMBER), sorted(table.of_kind(CATEGORY), key=natural_order)
    left_out = {name: kind for name, kind in table.kinds.items() if kind not in (NUMBER, CATEGORY)}
    reasons = [f"{quoted(table.of_kind(k))} ({k})" for k in dict.fromkeys(left_out.values())]
    note = f"Left out: {'; '.join(reasons)}. To use one, see {option('numbers')} and --categories"
    if not table.features:
        raise InputError(f"{table.source} has no column to use as a feature. {note}.")
    for title, names in (("Numbers", numbers), ("Categories", categories)):
        if names:
            log.info("%s (%s): %s", title, counted(len(names), "column"), quoted(names, 12))
    if left_out:
        log.info("%s", note)
    levels = [[n, *choose_levels(n, table.columns[n].texts.counts(rows))] for n in categories]
    notation = {name: getattr(table, name) for name in ("identifier", "separator", "decimal")}
    return {"numbers": numbers, "categories": levels, "left_out": left_out, **notation}


def _check_flat(examples: Rows, name: str) -> None:
    if len(examples.shape) != 2:
        raise InputError(
            f"{name} has shape {examples.shape}, where rows of features are needed. To flatten "
            f"each example, set {option('layout')} to features."
        )
