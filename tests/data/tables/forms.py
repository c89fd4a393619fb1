"""The sample table as people, programs and spreadsheets save it."""

import csv
import gzip
import unicodedata

import openpyxl
import pandas as pd

from tests.data.tables.samples import HEADER, as_csv, patients, save

ROWS = patients()
TABLE = [HEADER, *ROWS]
PLAIN = as_csv(TABLE)
FRAME = pd.DataFrame(ROWS, columns=HEADER)
TOTALS = ["Total", sum(r[1] for r in ROWS), None, None, round(sum(r[4] for r in ROWS), 2), None]
UNITS = ["", "years", "", "mmol/l", "EUR", ""]
GROUPS = ["Patient", "", "", "Measured", "", ""]


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def accounting(value):
    return f"(${-value:,.2f})" if value < 0 else f"${value:,.2f}"


def full_width(value):
    return "".join(chr(ord(character) + 0xFEE0) for character in str(value))


def with_line(line, at):
    lines = PLAIN.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


TEXTS = {
    "plain": PLAIN,
    "byte-order mark": "\ufeff" + PLAIN,
    "windows line ends": PLAIN.replace("\n", "\r\n"),
    "old mac line ends": PLAIN.replace("\n", "\r"),
    "doubled line ends": PLAIN.replace("\n", "\r\r\n"),
    "no last line end": PLAIN.rstrip(),
    "tabs": as_csv(TABLE, delimiter="\t"),
    "bars": as_csv(TABLE, delimiter="|"),
    "spaces": as_csv(TABLE, missing="NA", delimiter=" "),
    "semicolons": as_csv(TABLE, delimiter=";"),
    "separator line": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "decimal commas": as_csv(TABLE, lambda value: str(value).replace(".", ","), delimiter=";"),
    "german thousands": as_csv(TABLE, german, delimiter=";"),
    "german in quotes": as_csv(TABLE, german),
    "french thousands": as_csv(TABLE, lambda v: german(v).replace(".", "\u202f"), delimiter=";"),
    "swiss thousands": as_csv(TABLE, lambda value: f"{value:,}".replace(",", "'")),
    "english thousands": as_csv(TABLE, "{:,}".format),
    "accounting": as_csv(TABLE, accounting),
    "exponents": as_csv(TABLE, "{:.8E}".format),
    "true minus signs": PLAIN.replace("-", "\u2212"),
    "full-width digits": as_csv(TABLE, full_width),
    "one full-width label": PLAIN.replace("healthy", full_width("healthy"), 1),
    "decomposed accents": PLAIN.replace("São", unicodedata.normalize("NFD", "São"), 3),
    "all in quotes": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "spaces after commas": PLAIN.replace(",", ", "),
    "padded cells": PLAIN.replace(",", "  ,  "),
    "separator at line ends": PLAIN.replace("\n", ",\n"),
    "separator at the ends of data lines": PLAIN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": as_csv([[None, *row] for row in TABLE]),
    "columns in another order": as_csv([row[::-1] for row in TABLE]),
    "header in capitals": as_csv([[name.upper() for name in HEADER], *ROWS]),
    "title": "Patients of 2024, by town\n\n" + PLAIN,
    "padded title": "Patients,,,,,\n,,,,,\n" + PLAIN,
    "comments": "# Exported on 2024-01-05\n# a, b, c, d, e, f, g\n" + PLAIN + "# The end\n",
    "settings above": "Author,Someone\nRows,40\n\n" + PLAIN,
    "groups above the header": as_csv([GROUPS, *TABLE]),
    "units below the header": as_csv([HEADER, UNITS, *ROWS]),
    "dashes below the header": with_line("--,---,----,-----,------,-------\n", 1),
    "no units below the header": with_line("-,-,-,-,-,-\n", 1),
    "blank line": with_line("\n", 9) + "\n\n",
    "empty row": with_line(",,,,,\n", 9),
    "header again": with_line(",".join(HEADER) + "\n", 20),
    "totals": as_csv([*TABLE, TOTALS]),
    "statistics": PLAIN + "Mean,50,,0.1,45000,\nSD,20,,3.2,25000,\n",
    "each line in one cell": as_csv([[line] for line in PLAIN.splitlines()]),
    "numbers kept as text": as_csv(TABLE, "'{}".format),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in with_line("---," * 5 + "--:\n", 1).splitlines()
    ),
    "footnote": PLAIN + "\nSource: the ward's own records\n",
    "count of rows": PLAIN + "\n(40 rows affected)\n",
    "column of one remark": as_csv([[*HEADER, "note"], *([*row, "checked"] for row in ROWS)]),
    "column of dates": as_csv([[*HEADER, "seen"], *([*r, f"{r[1] % 28 + 1}/3/24"] for r in ROWS)]),
    "dates as numbers": as_csv([[*HEADER, "date"], *([*row, 45_000 + row[1]] for row in ROWS)]),
    **{f"missing as {m}": as_csv(TABLE, missing=m) for m in ("NA", "nan", "?", "-", "#DIV/0!")},
}


def workbook(rows, name="table.xlsx", first_sheet=None):
    book = openpyxl.Workbook()
    sheet = book.active
    if first_sheet:
        sheet.append(first_sheet)
        sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    book.save(name)
    return name


def written_by(method, name, frame=FRAME, **options):
    getattr(frame, method)(name, **options)
    return name


def as_strings(row):
    return [None if cell is None else str(cell) for cell in row]


# Each writes a file into the current folder, and gives its name.
FORMS = {name: lambda text=text: save(text) for name, text in TEXTS.items()} | {
    "gzipped": lambda: save(gzip.compress(PLAIN.encode()), "table.csv.gz"),
    "gzipped tabs": lambda: save(gzip.compress(TEXTS["tabs"].encode()), "TABLE.TSV.GZ"),
    "pandas' index": lambda: written_by("to_csv", "table.csv", FRAME.set_index("id")),
    "parquet": lambda: written_by("to_parquet", "table.parquet"),
    "parquet with an index": lambda: written_by("to_parquet", "t.parquet", FRAME.set_index("id")),
    "parquet with categories": lambda: written_by(
        "to_parquet", "t.parquet", FRAME.astype({"city": "category", "outcome": "category"})
    ),
    "workbook": lambda: workbook(TABLE),
    "workbook of text": lambda: workbook(map(as_strings, TABLE)),
    "workbook, half text": lambda: workbook([HEADER, *map(as_strings, ROWS[:9]), *ROWS[9:]]),
    "workbook with a cover": lambda: workbook(TABLE, first_sheet=["Read me first"]),
    "workbook with trimmings": lambda: workbook(
        [[None, *row] for row in [["Patients"], [], GROUPS, HEADER, UNITS, *ROWS, [], TOTALS]]
    ),
}
