"""Tables whose columns have types: data frames and Parquet files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from idsam.common.errors import InputError
from idsam.data.tables.cells import Cells
from idsam.data.tables.header import unique_names
from idsam.data.tables.limits import check_size
from idsam.data.tables.names import tidy
from idsam.data.tables.table import Table
from idsam.data.tables.vectors import spread

FRAME = "The data frame"


def read_parquet(path: Path) -> Table:
    import pyarrow.parquet  # Slow to import.

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            _check_parquet_size(path, file.metadata)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). If it is cut short, copy it again."
        ) from error
    return _from_arrow(table, str(path))


def _check_parquet_size(path: Path, metadata: Any) -> None:
    """Counted in values, since one column may hold a long vector in each row."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    positions = range(metadata.num_columns)
    num_values = sum(group.column(at).num_values for group in groups for at in positions)
    num_columns = num_values // max(1, metadata.num_rows)
    check_size(path, metadata.num_rows, num_columns, 8 * num_values)


def from_frame(frame: Any) -> Table:
    """A pandas frame, or any other that speaks Arrow, such as Polars'."""
    if not hasattr(frame, "iloc"):
        return _from_arrow(pa.table(frame), FRAME)
    named = [(_name(name), _from_series(series)) for name, series in frame.items()]
    index, identifier = frame.index, None
    is_default = index.name is None and np.array_equal(index, np.arange(len(index)))
    if not is_default:
        name = "index" if index.name is None else _name(index.name)
        if name not in dict(named):
            named.insert(0, (name, _from_series(index.to_flat_index().to_series())))
            identifier = name
    return _as_table(named, len(frame), FRAME, identifier)


def cells_of(values: Any) -> Cells:
    """A list, an array or a series as a column."""
    import pandas as pd

    return Cells(_simple(_from_series(pd.Series(values))))


def _name(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _from_series(series: Any) -> pa.ChunkedArray:
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # Mixed types, or a sparse column.
        values = series.to_numpy(dtype=object, na_value=None).tolist()
        return Cells.of_objects(values).array
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _from_arrow(table: pa.Table, source: str) -> Table:
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    identifier = next((name for name in indexes if name in table.column_names), None)
    named = zip(table.column_names, table.columns, strict=True)
    return _as_table(named, len(table), source, identifier)


def _as_table(
    named: Iterable[tuple[str, pa.ChunkedArray]], count: int, source: str, identifier: str | None
) -> Table:
    flat = [each for name, array in named for each in spread(name, array)]
    if not count or not flat:
        raise InputError(f"{source} has no rows of data.")
    names = unique_names([name for name, _ in flat], source)
    columns = tuple(Cells(_simple(array)) for _, array in flat)
    rows = np.arange(count)
    return Table(source, names, columns, rows, rows, identifier=identifier and tidy(identifier))


def _simple(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a type that Arrow's functions all take."""
    kind = array.type
    if pa.types.is_decimal(kind) or pa.types.is_float16(kind) or pa.types.is_null(kind):
        return array.cast(pa.float64())
    if isinstance(kind, pa.BaseExtensionType) or str(kind) == "string_view":
        return Cells.of_objects(array.to_pandas().to_numpy(dtype=object, na_value=None)).array
    return array
