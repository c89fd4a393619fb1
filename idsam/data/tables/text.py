"""Tables in text, plain or gzipped. The lines are made regular, and Arrow parses them."""

import codecs
import gzip
import io
import itertools
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from idsam.common.errors import InputError
from idsam.common.phrases import counted, quoted
from idsam.common.progress import progress
from idsam.data.dataset import ReadOptions
from idsam.data.tables.comments import header_among, is_comment, leading_comments
from idsam.data.tables.dialect import (
    SPACES,
    between_spaces,
    fields_of,
    find_dialect,
    usual_width,
)
from idsam.data.tables.limits import check_size
from idsam.data.tables.names import option
from idsam.data.tables.numbers import is_number
from idsam.data.tables.sheet import from_sheet
from idsam.data.tables.table import Table

log = logging.getLogger(__name__)

_CHUNK_CHARACTERS, _LONG_CHUNK_CHARACTERS = 2**21, 2**25
_HEAD_LINES = 400


def read_text(path: Path, options: ReadOptions) -> Table:
    try:
        "".encode(options.encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"{option('encoding')} is unknown. Give one such as cp1252.") from error
    try:
        return _read(path, options)
    except UnicodeError as error:
        if zipfile.is_zipfile(path):
            message = "is a workbook or an archive. Give it the suffix .xlsx, or unpack it."
            raise InputError(f"{path} {message}") from error
        raise InputError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Text is read as UTF-8 unless "
            f"{option('encoding')} names another encoding, such as cp1252, utf-16 or shift_jis."
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Save or copy it again.") from error


def _read(path: Path, options: ReadOptions) -> Table:
    chunks = _chunks(path, options.encoding or "utf-8")
    start, share = next(chunks, ("", 1))
    head = list(io.StringIO(start))
    comments = leading_comments(head)
    head = head[len(comments) :]
    if not any(map(str.strip, head[:_HEAD_LINES])):
        raise InputError(f"{path} is empty. Save or export it again.")
    separator, rewrite = find_dialect(head[:_HEAD_LINES])
    if comments and separator == SPACES:  # A simulation writes them again at each restart.
        rewrite = _without_comments
    head = list(map(rewrite or str, head))
    width, _ = usual_width(head[:_HEAD_LINES], separator)
    # A model that learnt from nameless columns takes them by their places.
    is_by_place = options.kinds and all(re.fullmatch(r"column\d+", name) for name in options.kinds)
    header = [] if is_by_place else list(filter(None, [header_among(comments, separator, width)]))
    head, num_skipped = header + head, len(comments) - len(header)
    _align_header(head, separator, width, path, num_skipped)
    head[:0] = ["\n"] * num_skipped
    if rewrite:
        chunks = (("".join(map(rewrite, io.StringIO(text))), share) for text, share in chunks)

    parsing, num_lines, size = [], 0, 0
    with ThreadPoolExecutor(num_threads := pa.cpu_count()) as pool:
        for text, read in itertools.chain([("".join(head), share)], chunks):
            num_lines, size = num_lines + text.count("\n"), size + len(text)
            # The rest is taken to be like what has been read, so that a refusal comes at once.
            check_size(path, round(num_lines / read), width, round(size / read))
            parsing.append(pool.submit(_parse, text, separator, width))
            wait(parsing[-num_threads - 1 : -num_threads])  # Little text waits in memory.
    parts, misfits, num_rows = [], list[csv.InvalidRow](), 0
    for part, others in (each.result() for each in parsing):
        parts.append(part)
        misfits += [row._replace(number=num_rows + row.number) for row in others]
        num_rows += len(part) + len(others)
    columns = pa.concat_tables(parts).columns
    lines = np.delete(np.arange(1, num_rows + 1), [row.number - 1 for row in misfits])
    _check_misfits(path, misfits, lines, separator, options.is_for_prediction)
    for cells in columns if num_rows < num_lines and width > 1 else ():
        if (row := _swallower(cells, separator, width)) is not None:
            raise _open_quote(path, lines[row])
    return from_sheet(str(path), columns, lines, options, separator.replace(SPACES, " "))


def _chunks(path: Path, encoding: str) -> Iterator[tuple[str, float]]:
    """Some whole rows at a time, with the share of the file that has been read."""
    encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    with path.open("rb") as raw, progress(None, "Reading", total=path.stat().st_size) as bar:
        is_packed = path.suffix.lower() == ".gz"
        file = io.TextIOWrapper(gzip.GzipFile(fileobj=raw) if is_packed else raw, encoding)
        while text := file.read(_CHUNK_CHARACTERS):
            if text.count("\0", 0, 40) >= 10:
                raise UnicodeError("ASCII in a wider encoding is valid UTF-8, but full of zeros")
            if text.count("\n") < _HEAD_LINES:  # Each chunk costs time for every column.
                text += file.read(_LONG_CHUNK_CHARACTERS)
            text += file.readline()
            is_open = '"' in text and text.count('"') % 2
            while is_open and len(text) < 2 * _LONG_CHUNK_CHARACTERS and (line := file.readline()):
                text += line
                is_open = not line.count('"') % 2
            bar.update(raw.tell() - bar.n)
            yield text, raw.tell() / path.stat().st_size


def _without_comments(line: str) -> str:
    return "\n" if is_comment(line) else between_spaces(line)


def _align_header(head: list[str], separator: str, width: int, path: Path, offset: int) -> None:
    """Give the header as many fields as the rows, where a program writes one more or less."""
    rows = [(at, fields_of(line, separator)) for at, line in enumerate(head[:_HEAD_LINES])]
    rows = [(at, [field.strip() for field in row]) for at, row in rows if head[at].strip()]
    first = next((number for number, (_, row) in enumerate(rows) if len(row) == width), 0)
    if not first or 2 * sum(map(is_number, rows[first][1])) <= sum(map(is_number, rows[-1][1])):
        return  # The first full row is the header, or there is none.
    at, names = rows[first - 1]
    line, has_numbers = head[at].rstrip("\n"), any(map(is_number, names))
    if len(names) > width and not any(names[width:]):
        head[at] = line.rsplit(separator, len(names) - width)[0] + "\n"
    elif line.startswith("#") or len(names) < max(2, width / 2) or names[1:] == [str(width - 1)]:
        return  # A comment, a title, or the sizes above word vectors.
    elif len(names) == width - 1 and not any(row[-1] for _, row in rows[first:]):
        head[at] = f"{line}{separator}\n"
    elif len(names) == width - 1 and not has_numbers:  # R has no field above the rows' names.
        head[at] = f"{separator}{line}\n"
    else:
        raise _ragged(path, offset + at + 1, len(names), width)


def _parse(text: str, separator: str, width: int) -> tuple[pa.Table, list[csv.InvalidRow]]:
    """The cells of the lines that have `width` fields, and the other lines."""
    names, misfits = list(map(str, range(width))), []

    def set_aside(row: csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    # Arrow would not count an empty line, and with its own threads it would number none.
    data = re.sub(r"\n(?=\n)", "\n ", f"\n{text}")[1:].removesuffix("\n").encode() + b"\n"
    reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1)
    quote = separator != SPACES and '"' in text and '"'
    parsing = csv.ParseOptions(delimiter=separator, quote_char=quote, invalid_row_handler=set_aside)
    parsing.newlines_in_values = bool(quote)
    types = dict.fromkeys(names, pa.string())
    converting = csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    return csv.read_csv(pa.BufferReader(data), reading, parsing, converting), misfits


def _check_misfits(
    path: Path, misfits: list[csv.InvalidRow], lines: np.ndarray, separator: str, is_strict: bool
) -> None:
    """Titles, comments and notes may have any number of fields. A row may not."""
    notes = [row for row in misfits if row.text.strip(f" \t{separator}")]
    for row in notes:
        if row.text.count('"') % 2 and "\n" in row.text:
            raise _open_quote(path, row.number)
        is_title = not len(lines) or row.number < lines[0]
        is_note = row.actual_columns == 1 and not is_number(row.text.strip())
        is_note = is_note and not (is_strict and not is_title and row.number < lines[-1])
        if not (is_title or is_note or row.text.startswith("#")):
            raise _ragged(path, row.number, row.actual_columns, row.expected_columns)
    if notes:
        level = logging.WARNING if len(lines) and notes[-1].number > lines[0] else logging.INFO
        starts = quoted((row.text.replace(SPACES, " ") for row in notes), 3)
        log.log(level, "%s: skipped %s of notes: %s", path, counted(len(notes), "line"), starts)


def _swallower(cells: pa.ChunkedArray, separator: str, width: int) -> int | None:
    """The first cell with several lines, if each of those in the column holds whole rows."""
    breaks = pc.count_substring_regex(cells, r"\n ?[^ \n]").fill_null(0).to_numpy()
    fields = pc.count_substring(cells, separator).fill_null(0).to_numpy()
    rows = np.flatnonzero(breaks)
    return rows[0] if len(rows) and (fields[rows] == breaks[rows] * (width - 1)).all() else None


def _open_quote(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: a quote is never closed. Close or remove it.")


def _ragged(path: Path, line: int, count: int, width: int) -> InputError:
    return InputError(
        f"{path}, line {line} has {counted(count, 'field')}, and the table {width}. Give every row "
        "all its fields, even empty ones, and put quotes around a cell that holds the separator."
    )
