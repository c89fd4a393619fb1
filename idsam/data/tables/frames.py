"""Tables whose cells have types: those of pandas, Polars and Arrow."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from idsam.data.tables.column import Column, by_name, cells_of
from idsam.data.tables.table import Table


def from_frame(frame: Any, source: str = "The data frame") -> Table:
    """A pandas frame, or any other that speaks Arrow, such as Polars'."""
    if hasattr(frame, "iloc"):
        columns = [column_of(series, _name(name)) for name, series in frame.items()]
        columns = _index_of(frame, {column.name for column in columns}) + columns
    else:
        frame = pa.table(frame)
        notes = frame.schema.pandas_metadata or {}
        index, described = notes.get("index_columns", []), notes.get("columns", [])
        # Parquet keeps only categories of text as such.
        coded = {
            each.get("field_name") for each in described if each["pandas_type"] == "categorical"
        }
        named = zip(frame.column_names, frame.columns, strict=True)
        columns = [_column(name, cells, name in index, name in coded) for name, cells in named]
    return Table(source, by_name(columns), np.arange(len(frame)))


def column_of(values: Any, name: str, is_index: bool = False) -> Column:
    """From a list, an array or a series."""
    import pandas as pd

    series = pd.Series(values)
    try:
        cells = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # Mixed types, or a sparse column.
        cells = cells_of(series.to_numpy(dtype=object, na_value=None).tolist())
    return _column(name, pa.chunked_array(cells), is_index)


def _index_of(frame: Any, taken: set[str]) -> list[Column]:
    index = frame.index
    if list(index.names) == [None] and np.array_equal(index, np.arange(len(index))):
        return []
    unnamed = ["index"] if index.nlevels == 1 else [f"level_{at}" for at in range(index.nlevels)]
    names = [unnamed[at] if name is None else _name(name) for at, name in enumerate(index.names)]
    levels = [(name, index.get_level_values(at)) for at, name in enumerate(names)]
    return [column_of(values, name, True) for name, values in levels if name not in taken]


def _name(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _column(name: str, cells: pa.ChunkedArray, is_index: bool, is_coded: bool = False) -> Column:
    if not pa.types.is_dictionary(cells.type):
        return Column(name, _simple(cells), is_index, is_coded)
    coded = cells.combine_chunks()
    return Column(
        name, _simple(pa.chunked_array([coded.dictionary])).take(coded.indices), is_index, True
    )


def _simple(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """As plain numbers or text, where the type has such a reading."""
    kind = cells.type
    if isinstance(kind, pa.FixedShapeTensorType):
        return cells.cast(kind.storage_type)
    if pa.types.is_decimal(kind):
        with contextlib.suppress(pa.ArrowInvalid):  # Long whole numbers stay exact as text.
            return cells.cast(pa.decimal256(76, 0)).cast(pa.string())
    if pa.types.is_decimal(kind) or pa.types.is_float16(kind) or pa.types.is_null(kind):
        return cells.cast(pa.float64())
    if isinstance(kind, pa.BaseExtensionType):
        return cells_of(cells.to_pandas().to_numpy(dtype=object, na_value=None).tolist())
    if pa.types.is_temporal(kind):
        with contextlib.suppress(OverflowError, ValueError):  # Python has no infinite dates.
            return cells_of(cells.to_pylist())
    if pa.types.is_temporal(kind) or str(kind) in ("large_string", "string_view"):
        return cells.cast(pa.string())
    return cells.cast(pa.large_binary()) if str(kind) == "binary_view" else cells
