"""Tables in text: CSV, TSV and their like, plain or gzipped."""

import codecs
import csv
import gzip
import itertools
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.tables import fields
from idsam.data.tables.cells import Cells
from idsam.data.tables.header import HEAD_ROWS, Row, find_header
from idsam.data.tables.limits import check_size
from idsam.data.tables.sheet import as_table
from idsam.data.tables.table import Table, option

_HEAD_CHARACTERS = 2**21
_BATCH_CELLS = 2**21


class _Text(NamedTuple):
    path: Path
    encoding: str
    is_wrapped: bool = False

    @property
    def is_packed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def lines(self) -> Iterator[str]:
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        opener = gzip.open if self.is_packed else open
        with opener(self.path, "rt", encoding=encoding, newline="") as file:
            yield from map(fields.unwrapped, file) if self.is_wrapped else file


class _Body(NamedTuple):
    columns: list[pa.ChunkedArray]
    lines: np.ndarray


def read_delimited(
    path: Path, encoding: str | None, expected: Collection[str]
) -> tuple[Table, str]:
    """The table, and its separator."""
    try:
        return _read(_Text(path, codecs.lookup(encoding or "utf-8").name), expected)
    except UnicodeError as error:
        if zipfile.is_zipfile(path):
            raise InputError(
                f"{path} is no text, but a workbook or an archive. Give it the suffix .xlsx, or "
                "unpack it."
            ) from error
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Text is read as UTF-8 unless "
            f"{option('encoding')} names another encoding, such as cp1252, utf-16 or shift_jis."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error, csv.Error) as error:
        raise InputError(
            f"{path} cannot be read ({error}). It is cut short or damaged, or a quote is never "
            "closed. Save or copy it again."
        ) from error


def _read(text: _Text, expected: Collection[str]) -> tuple[Table, str]:
    lines = _first_lines(text)
    if fields.are_wrapped(lines):
        text, lines = text._replace(is_wrapped=True), list(map(fields.unwrapped, lines))
    if declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0] if lines else "", re.IGNORECASE):
        lines[0] = "\n"
    separator = declared[1] if declared else fields.evident_separator(lines)
    records = list(fields.split_lines(lines, separator))
    width, _ = fields.usual_width([row for _, row in records])
    _check_expected_size(text, lines, width)
    records = list(fields.without_comments(records, width, separator))
    # A title may be longer than the rows, and the header too; neither may be cut unseen.
    longest = max((len(row) for _, row in records), default=0)
    head = [row + [""] * (longest - len(row)) for _, row in records]
    header, start = find_header(head, str(text.path), expected)
    if header and any(map(str.strip, header[width:])):
        width = max(at for at, name in enumerate(header, 1) if name.strip())
    if header and not any(map(str.strip, header[width - 1 :])):
        header = _with_row_names(header, records[:start], head[start:], width)

    skip = records[start][0] - 1 if start < len(records) else len(lines)
    has_odd_quotes = text.is_wrapped or any(f'{separator} "' in line for line in lines)
    is_regular = separator != " " and not has_odd_quotes and len(records) == len(lines)
    body = _read_regular(text, separator, skip, width, max(map(len, lines))) if is_regular else None
    body = body or _read_irregular(text, separator, skip, width)
    columns = [Cells(column) for column in body.columns]
    names = header and header[:width]
    return as_table(str(text.path), names, columns, body.lines, "line"), separator


def _check_expected_size(text: _Text, lines: list[str], width: int) -> None:
    """The whole file is taken to be like its first lines."""
    sample = "".join(lines[len(lines) // 2 :]).encode(text.encoding)
    if not sample:
        return
    num_bytes = text.path.stat().st_size
    if text.is_packed:
        # A short sample packs worse than the whole, so this errs towards reading on.
        num_bytes = num_bytes * len(sample) // len(zlib.compress(sample))
    num_rows = num_bytes * (len(lines) - len(lines) // 2) // len(sample)
    check_size(text.path, num_rows, width, num_bytes)


def _first_lines(text: _Text) -> list[str]:
    lines: list[str] = []
    for line in itertools.islice(text.lines(), HEAD_ROWS):
        lines.append(line)
        if len(lines) >= 12 and sum(map(len, lines)) > _HEAD_CHARACTERS:
            break
    if lines and lines[0].count("\0") > len(lines[0]) // 4:
        raise UnicodeError("ASCII in a wider encoding is valid UTF-8, but full of zeros")
    return lines


def _with_row_names(
    header: Row, above: list[fields.Record], below: list[list[str]], width: int
) -> Row:
    """R leaves out the header's first field, over the rows' names."""
    is_short = any(len(row) == width - 1 and row == list(header[: width - 1]) for _, row in above)
    has_last_column = any(row[width - 1].strip() for row in below)
    return ["", *header] if is_short and has_last_column else header


def _read_regular(text: _Text, separator: str, skip: int, width: int, longest: int) -> _Body | None:
    """The quick way. None if a row has another number of fields, or anything else is amiss."""
    names = [str(position) for position in range(width)]
    block_size = int(np.clip(longest * 1000, 2**24, 2**29))
    try:
        with pa.input_stream(text.path, "gzip" if text.is_packed else None) as stream:
            reader = pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    skip_rows=skip,
                    block_size=block_size,
                    encoding=text.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
            table = pa.Table.from_batches(_batches(reader, text.path), reader.schema)
    except (pa.ArrowInvalid, OSError):
        return None
    if pc.any(pc.match_substring(table.columns[-1], "\n")).as_py():
        return None  # A quote that is never closed may have swallowed the rows after it.
    return _Body(table.columns, skip + 1 + np.arange(len(table)))


def _batches(reader: Iterable[pa.RecordBatch], path: Path) -> Iterator[pa.RecordBatch]:
    """The size is checked on the way too, since the first lines may have misled."""
    num_rows = num_bytes = 0
    for batch in progress(reader, "Reading", unit="block"):
        num_rows += batch.num_rows
        num_bytes += batch.get_total_buffer_size() - 4 * batch.num_rows * batch.num_columns
        check_size(f"The start of {path}", num_rows, batch.num_columns, num_bytes)
        yield batch


def _read_irregular(text: _Text, separator: str, skip: int, width: int) -> _Body:
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    lines: list[int] = []
    num_bytes = 0
    records = fields.split_lines(itertools.islice(text.lines(), skip, None), separator)
    rows = iter(progress(records, "Reading", unit="row"))
    while batch := list(itertools.islice(rows, max(100, _BATCH_CELLS // width))):
        lines += [skip + line for line, _ in batch]
        fitted = [_fitted(row, width, separator, text.path, skip + line) for line, row in batch]
        for column, cells in zip(chunks, zip(*fitted, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
        num_bytes += sum(column[-1].buffers()[-1].size for column in chunks)
        check_size(f"The start of {text.path}", len(lines), width, num_bytes)
    return _Body([pa.chunked_array(column, pa.string()) for column in chunks], np.array(lines))


def _holds_rows(cell: str, width: int, separator: str) -> bool:
    """Whether a cell has swallowed the lines after it."""
    if "\n" not in cell.rstrip() or not cell.count(separator) >= width - 1 > 0:
        return False
    return cell.endswith("\n") or cell.split("\n")[1].count(separator) == width - 1


def _fitted(row: list[str], width: int, separator: str, path: Path, line: int) -> list[str]:
    """The row with `width` fields, if that leaves no doubt about which cell is which."""
    if row and _holds_rows(row[-1], width, separator):
        raise InputError(f"{path}, line {line}: a quote is never closed. Close or remove it.")
    if len(row) == width:
        return row
    if row and row[0].startswith("#"):
        row = [separator.join(row)]
    is_note = not any(map(str.strip, row[1:]))
    if is_note or (len(row) > width and not any(map(str.strip, row[width:]))):
        return (row + [""] * width)[:width]
    remedy = (
        f"Put quotes around a cell that holds {separator!r}."
        if len(row) > width
        else "Give every row all its fields, even empty ones; the file may also be cut short."
    )
    raise InputError(f"{path}, line {line} has {len(row)} fields, and the table {width}. {remedy}")
