"""`idsam report`."""

import argparse
import textwrap

from idsam.common.tables import print_table
from idsam.studies.sweep.report import report


def run(arguments: argparse.Namespace) -> None:
    made = report(arguments.workdir)
    print("\n\n".join(textwrap.fill(paragraph, 80) for paragraph in made.verdict))
    # The page has the rest; these columns fit a terminal.
    shown = [
        made.table.header.index(n) for n in ("Scenario", "Arm", "Keep", "Drop", "Seeds", "Test")
    ]
    header, *rows = ([row[c] for c in shown] for row in (made.table.header, *made.table.rows))
    print_table(header, rows)
    print(f"Page: {made.page}\nRuns: {made.csv}")
