"""A table in a Parquet file, or in a folder of them."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet

from idsam.common.errors import InputError
from idsam.data.readers.folder_names import Name
from idsam.data.tables.frames import from_frame
from idsam.data.tables.limits import check_size, parquet_parts
from idsam.data.tables.table import Table


def read_parquet(path: Path) -> Table:
    files = parquet_parts(path) if path.is_dir() else [path]
    try:
        headers = [pyarrow.parquet.read_metadata(file) for file in files]
        count, num_values = sum(each.num_rows for each in headers), sum(map(_num_values, headers))
        check_size(path, count, num_values // max(1, count), 8 * num_values)
        if path.is_dir():
            return from_frame(_joined(path, files, headers), str(path))
        with pyarrow.parquet.ParquetFile(path) as file:
            return from_frame(file.read(), str(path))
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} cannot be read as Parquet ({error}). If it is cut short, copy it again."
        ) from error


def _num_values(header: pyarrow.parquet.FileMetaData) -> int:
    """One column may hold a long vector in each row."""
    groups, positions = map(header.row_group, range(header.num_row_groups)), header.num_columns
    return sum(group.column(at).num_values for group in groups for at in range(positions))


def _joined(
    folder: Path, files: list[Path], headers: list[pyarrow.parquet.FileMetaData]
) -> pa.Table:
    """A folder such as `site=Oslo` gives its files that column."""
    schemas = [header.schema.to_arrow_schema() for header in headers]
    for file, schema in zip(files, schemas, strict=True):
        has_other_role = _role(folder, file) != _role(folder, files[0])
        if has_other_role or set(schema.names) != set(schemas[0].names):
            cause = "are named as different splits" if has_other_role else "have other columns"
            raise InputError(
                f"{folder} holds more than one table, since {files[0]} and {file} {cause}. Give "
                "one file, or a folder with the parts of one table. data.test_source names a test "
                "split."
            )
    options = {"partitioning": "hive", "partition_base_dir": str(folder), "format": "parquet"}
    parts = pyarrow.dataset.dataset(list(map(str, files)), **options)
    # A column of whole numbers in one part may have gaps, and so be of floats, in the next.
    schema = pa.unify_schemas([parts.schema, *schemas], promote_options="permissive")
    return pyarrow.dataset.dataset(parts.files, schema, **options).to_table()


def _role(folder: Path, file: Path) -> str | None:
    return Name(file.relative_to(folder).as_posix()).role
