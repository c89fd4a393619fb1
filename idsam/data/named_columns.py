"""Arrays whose columns have names, such as the genes of an .h5ad file."""

from collections.abc import Sequence

import numpy as np

from idsam.common.arrays import Rows, take
from idsam.common.errors import InputError
from idsam.common.phrases import counted, quoted
from idsam.data.array_likes import LazyRows
from idsam.data.tables.names import match


def column_names(rows: Rows) -> tuple[str, ...] | None:
    return rows.names if isinstance(rows, LazyRows) else None


def by_column_name(
    rows: Rows, wanted: Sequence[str] | None, source: object, present: Sequence[str] | None = None
) -> Rows:
    """The `wanted` columns, in that order. Where either side has no names, the rows as they are."""
    present = present or column_names(rows)
    if not wanted or not present or tuple(wanted) == tuple(present):
        return rows
    places = match(wanted, present)
    if absent := [name for name, at in zip(wanted, places, strict=True) if at is None]:
        raise InputError(
            f"{source} lacks {counted(len(absent), 'column')} of the data that it must match: "
            f"{quoted(absent)}. Give both the same features."
        )
    if len(set(places)) < len(places) or len(set(present)) < len(present):
        raise InputError(f"{source} has other columns, and some names repeat. Make them unique.")
    order, shape = np.array(places), (len(rows), len(places))
    return LazyRows(lambda at: take(rows, at)[:, order], shape, rows.dtype, tuple(wanted))
