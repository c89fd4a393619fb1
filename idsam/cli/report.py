"""`idsam report`."""

import argparse
import textwrap
from typing import Any

from rich.markup import escape

from idsam.common.errors import InputError
from idsam.common.tables import print_table
from idsam.studies.page import TextTable
from idsam.studies.sweep.report import report
from idsam.studies.sweep.varying import parse_vary

# The page has the rest; this much fits a terminal.
_COLUMNS = ("Scenario", "Arm", "Keep", "Drop", "Seeds", "Test", "Balanced")
_MAX_CLASSES = 10


def run(arguments: argparse.Namespace) -> None:
    made = report(arguments.workdir, baseline=_baseline(arguments.baseline))
    print("\n\n".join(textwrap.fill(paragraph, 80) for paragraph in made.verdict))
    if made.comparisons:
        print_table([escape(name) for name in made.comparisons.header], made.comparisons.rows)
        print(textwrap.fill(made.comparisons.caption, 80))
    else:
        _print_arms(made.table)
    if made.confusion and len(made.confusion.rows) <= _MAX_CLASSES:
        print(f"\n{textwrap.fill(made.confusion.caption, 80)}")
        print_table([escape(name) for name in made.confusion.header], made.confusion.rows)
    print(f"Page: {made.page}\nRuns: {made.csv}")


def _baseline(flags: list[str]) -> dict[str, Any]:
    values = parse_vary(flags, "--baseline")
    if several := [name for name in values if len(values[name]) > 1]:
        raise InputError(f"--baseline gives {several[0]} several values. Give it one.")
    return {name: value for name, [value] in values.items()}


def _print_arms(table: TextTable) -> None:
    columns = [table.header.index(name) for name in _COLUMNS]
    rows = [[row[column] for column in columns] for row in table.rows]
    print_table(_COLUMNS, rows)
    print("Test accuracy in percent. Balanced gives each class the same weight.")
    if any("±" in cell for row in rows for cell in row):
        print("± is the 95% interval of the mean over seeds.")
