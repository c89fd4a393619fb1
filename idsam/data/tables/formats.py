"""The suffixes of files that hold tables."""

from pathlib import Path

TEXT = (".csv", ".tsv", ".tab", ".txt", ".data", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


def is_table_file(path: Path) -> bool:
    name = path.name.lower()
    return name.removesuffix(".gz").endswith(TEXT) or name.endswith(WORKBOOKS + PARQUET)
