"""Tables in Excel's and LibreOffice's workbooks."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import python_calamine as calamine

from idsam.common.errors import InputError
from idsam.common.phrases import quoted
from idsam.data.dataset import ReadOptions
from idsam.data.tables.limits import check_size
from idsam.data.tables.names import match, option
from idsam.data.tables.sheet import from_sheet
from idsam.data.tables.table import Table

log = logging.getLogger(__name__)

# The library's own copy of a cell, and Python's.
_BYTES_PER_CELL = 100


def read_workbook(path: Path, options: ReadOptions) -> Table:
    """The sheet called `options.key`, or else the largest one."""
    try:
        with calamine.CalamineWorkbook.from_path(path) as workbook:
            has_merges = path.suffix.lower() != ".ods"  # calamine cannot tell those of this format.
            read = partial(workbook.get_sheet_by_name, load_merged_cells=has_merges)
            sheet = _choose_sheet(workbook, read, options.key, path)
            num_bytes = sheet.height * sheet.width * _BYTES_PER_CELL
            check_size(path, sheet.height, sheet.width, num_bytes)
            rows, merges = sheet.to_python(), sheet.merged_cell_ranges if has_merges else []
    except calamine.CalamineError as error:
        if "Cell limit" in str(error):
            raise InputError(
                f"{path} has a sheet that spans too many cells ({error}). Delete any stray cell "
                "far from the table, or save the table as CSV."
            ) from error
        raise InputError(
            f"{path} cannot be read as a workbook ({error}). If it is damaged or has a password, "
            "save it again; if it is text, give it the suffix .csv."
        ) from error
    top, left = sheet.start or (0, 0)
    merges = [((a - top, b - left), (c - top, d - left)) for (a, b), (c, d) in merges]
    lines = top + 1 + np.arange(len(rows))
    return from_sheet(str(path), list(zip(*rows, strict=True)), lines, options, merges=merges)


def _choose_sheet(
    workbook: calamine.CalamineWorkbook,
    read: Callable[[str], calamine.CalamineSheet],
    key: str | None,
    path: Path,
) -> calamine.CalamineSheet:
    names = workbook.sheet_names
    if key is not None:
        if (position := match([key], names)[0]) is None:
            raise InputError(
                f"{path} has no sheet {key!r}. Set {option('key')} to one of: {quoted(names, 40)}."
            )
        return read(names[position])
    shown = [
        each.name
        for each in workbook.sheets_metadata
        if each.visible == calamine.SheetVisibleEnum.Visible
        and each.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    sheets = map(read, shown or names)
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(names) > 1:
        log.info("Reading the largest sheet, %r; %s chooses another", largest.name, option("key"))
    return largest
