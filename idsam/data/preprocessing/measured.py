"""A table as the points of a library call, which scales nothing, fills nothing and has no flags."""

import logging

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.common.errors import InputError
from idsam.common.phrases import quoted
from idsam.data.preprocessing.columns import Columns
from idsam.data.tables.table import IGNORED, Table

log = logging.getLogger(__name__)

_AS_ARRAY = "To measure a table's numbers just as they are, give an array, such as frame.to_numpy()"


def measured_columns(table: Table) -> Columns:
    try:
        columns = Columns.fit(table, np.arange(len(table)), "none")
    except InputError as error:
        raise InputError(
            f"{error}\nThe flags are those of `idsam estimate`. {_AS_ARRAY}."
        ) from None
    # A caller sees no log unless it warns, and may have chosen these columns to be measured.
    if left_out := [name for name in columns.left_out if not table.columns[name].is_index]:
        reasons = "; ".join(f"{name!r} ({columns.left_out[name]})" for name in left_out[:5])
        log.warning("%s: left out %s. %s", table.source, reasons, _AS_ARRAY)
    return columns


def measured_rows(table: Table, columns: Columns) -> Rows:
    """The numbers in the order of the table that gave `columns`, and then the categories."""
    numbers = columns.numbers_of(table, table.source)
    if extra := table.of_kind(IGNORED):
        raise InputError(
            f"{table.source} has columns that the reference lacks: {quoted(extra)}. "
            "Give both the same features."
        )
    rows: np.ndarray = np.empty(numbers.shape, _exact_type(table))
    for place, block in blocks(numbers, np.arange(len(table)), "Reading"):
        if len(gaps := np.argwhere(columns.is_missing(block))):
            row, at = gaps[0]
            raise InputError(
                f"{table.source}, {table.place(place.start + row)} holds a NaN or a missing value "
                f"in the column {columns.name_at(at)!r}. Fill it in, or use `idsam estimate`, "
                "which does."
            )
        rows[place] = block
    return columns.with_categories(rows, table)


def _exact_type(table: Table) -> type:
    """Embeddings and pixels need only half the memory."""
    types = {str(table.columns[name].cells.type) for name in table.features}
    return np.float32 if types <= {"float", "bool", "uint8", "int8"} else np.float64
