"""A table gives the same features however it was saved, or a message that names the cause."""

import gzip
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest

from idsam.common.errors import InputError
from idsam.data.identity import table_fingerprint
from idsam.data.tables import limits
from tests.data.tables.forms import FORMS, FRAME, PLAIN, ROWS, TABLE, german, with_line, workbook
from tests.data.tables.samples import (
    HEADER,
    as_csv,
    assert_holds,
    features,
    fit,
    patients,
    read,
    save,
)


def fingerprint(source):
    split = read(source, labels="outcome")
    return table_fingerprint(split.examples, split.labels)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    name = FORMS[form]()
    assert_holds(read(name, labels="outcome"), ROWS)
    assert fingerprint(name) == fingerprint(FRAME)


@pytest.mark.parametrize("seed", range(40))
def test_habits_of_saving_combine(seed):
    choose, rows = random.Random(seed).choice, patients(seed)
    order = random.Random(seed).sample(range(6), 6)
    body = [[row[at] for at in order] for row in [HEADER, *rows]]
    body.insert(choose([1, 5, 41]), choose([[], [""] * 6]))
    text = as_csv(
        choose([[], [["Patients"]], [["Site", "North"], []]]) + body,
        choose([str, german, "{:,}".format, "{:.9e}".format]),
        choose(["", "NA", "null", "#N/A"]),
        delimiter=choose(",;\t|"),
        lineterminator=choose(["\n", "\r\n"]),
        quoting=choose([0, 1]),
    )
    encoding = choose(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    named = None if "8" in encoding else encoding
    assert_holds(read(save(text.encode(encoding)), labels="outcome", encoding=named), rows)


@pytest.mark.parametrize("column, value", [(1, 17), (2, "Oslo"), (3, None), (5, "ill")])
def test_one_changed_cell_changes_the_fingerprint(column, value):
    rows = patients()
    rows[0][column] = value
    assert fingerprint(save(as_csv([HEADER, *rows]))) != fingerprint(FRAME)


@pytest.mark.parametrize(
    "content, cause",
    [
        (PLAIN.encode("cp1252"), "not UTF-8 text.*--encoding"),
        (PLAIN.encode("utf-16"), "not UTF-8 text.*--encoding"),
        (PLAIN.replace("ã", "a").encode("utf-16-le"), "not UTF-8 text.*--encoding"),
        ("", "is empty"),
        ('""\n', "is empty"),
        (",".join(HEADER) + "\n", "no rows of data"),
        (PLAIN[:-12], "line 41 has 5 fields"),
        (with_line("P9,30,Oslo,1,5,200.5,ill\n", 7), "line 8 has 7 fields.*quotes"),
        (with_line('P9,30,"Oslo,1.5,200.5,ill\n', 7), "line 8: a quote is never closed"),
        (with_line('P9,30,Oslo,1.5,200.5,"ill\n', 7), "line 8: a quote is never closed"),
        (with_line("P9,30,Oslo,about 2,200.5,ill\n", 7), "line 8: 'about 2' in the column 'delta'"),
        (with_line("P9,3O,Oslo,2,200.5,ill\n", 1), "line 2: '3O' in the column 'age'"),
        (with_line("P9,30,Oslo,inf,200.5,ill\n", 7), "line 8: 'inf'.*not a finite number"),
        (PLAIN.replace("outcome", "result"), "no column 'outcome'.*'result'"),
        (PLAIN.replace("age", "outcome"), "two columns called 'outcome'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_faulty_file_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        features(read(save(content), labels="outcome"))


@pytest.mark.parametrize("form", ["gzipped", "parquet", "workbook"])
def test_a_file_cut_short_is_named(form, tmp_path):
    path = tmp_path / FORMS[form]()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{path.name} cannot be read"):
        read(path)


def test_a_fault_far_below_the_first_rows_is_found_with_its_line():
    lines = ["a,b\n", *(f"{n}.5,{n % 7}\n" for n in range(5000))]
    with pytest.raises(InputError, match="line 5002: 'x' in the column 'b'"):
        features(read(save("".join(lines) + "1,x\n")))
    with pytest.raises(InputError, match="not UTF-8"):
        read(save("".join(lines).encode() + b"1,\xe9\n"))


def test_cells_may_hold_separators_quotes_and_line_ends():
    labels = ['a, "b"', "c\nd", "=1+1"] * 4
    split = read(save(as_csv([["x", "y"], *enumerate(labels, 5)])), labels="y")
    assert split.labels.tolist() == [label.replace("\n", " ") for label in labels]


@pytest.mark.parametrize("width", [1, 2, 5])
@pytest.mark.parametrize("header", ["none", "numpy", "positions", "letters", "years"])
def test_a_matrix_keeps_every_row_and_gains_none(header, width):
    if header in ("positions", "years") and width < 3:
        width += 2
    x = np.random.default_rng(0).normal(size=(30, width))
    names = {"positions": range(width), "years": range(2001, 2001 + width), "letters": "abcde"}
    if header in names:
        pd.DataFrame(x, columns=list(names[header])[:width]).to_csv("x.txt", index=False)
    else:
        np.savetxt("x.txt", x, delimiter="," if header == "none" else " ")
    np.testing.assert_array_equal(features(read("x.txt")), x)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_numpys_commented_header_names_the_columns(separator):
    x = np.random.default_rng(0).integers(0, 3, (30, 3))
    header = "Made on a day, by a program, for a purpose, in a town\n" + separator.join("yab")
    np.savetxt("x.txt", x, delimiter=separator, header=header)
    split = read("x.txt", labels="y")
    np.testing.assert_array_equal(np.column_stack([split.labels, features(split)]), x)


@pytest.mark.parametrize("words", [["oak", "ash"] * 15, [f"S{n}" for n in range(30)]])
def test_numbers_may_name_the_columns(words):
    x = np.random.default_rng(0).normal(size=(30, 3))
    rows = [[word, *row] for word, row in zip(words, x.tolist(), strict=True)]
    named = read(save(as_csv([["tree", 7157, 672, 1956.5], *rows])))
    assert (len(named), fit(named).numbers) == (30, ["7157", "672", "1956.5"])
    rows[0][1:] = "???"
    assert len(read(save(as_csv(rows)))) == len(read(save(as_csv(rows[::-1])))) == 30


def test_a_last_row_that_only_sounds_like_a_summary_stays():
    assert len(read(save(PLAIN + "Max,30,Oslo,1.5,200.5,ill\n"))) == 41


def test_a_workbook_under_the_name_of_a_text_file_is_named():
    with pytest.raises(InputError, match="a workbook or an archive"):
        read(workbook(TABLE, "table.csv"))


def test_the_row_names_of_r_are_no_feature():
    text = '"a"\t"b"\n' + "".join(f'"{n + 1}"\t{n * n}.5\t{n % 3}\n' for n in range(20))
    split = read(save(text, "r.tsv"))
    assert features(split).tolist() == [[n * n + 0.5, n % 3] for n in range(20)]
    assert split.names[:2] == ("1", "2")


def test_a_table_of_words_alone_finds_its_header():
    rows = [[["y", "n"][n % 2], ["y", "n", "?"][n % 3], "ab"[n // 2 % 2]] for n in range(20)]
    split = read(save("Votes\n" + as_csv([["tax", "aid", "party"], *rows])), labels="party")
    assert fit(split).categories == [["aid", "", "n", "y"], ["tax", "n", "y"]]
    assert len(split) == 20


@pytest.mark.parametrize("name", ["e.parquet", "e.csv", "e.xlsx"])
@pytest.mark.parametrize("kind", [list, np.array])
def test_a_column_of_embeddings_becomes_features(name, kind):
    x = np.random.default_rng(0).normal(size=(20, 12)).round(4)
    texts = [f"Review {n}, at length" for n in range(20)]
    frame = pd.DataFrame({"text": texts, "embedding": [kind(row) for row in x.tolist()]})
    getattr(frame, "to_" + name[2:].replace("xlsx", "excel"))(name, index=False)
    np.testing.assert_array_equal(features(read(name)), x)
    assert fit(read(name, ignore=("text",))).numbers[-1] == "embedding[11]"
    with pytest.raises(InputError, match="no column to use"):
        fit(read(name, ignore=("embedding",)))


def test_key_chooses_a_sheet():
    book = openpyxl.load_workbook(workbook(TABLE))
    small = book.create_sheet("Small")
    for row in TABLE[:11]:
        small.append(row)
    book.save("table.xlsx")
    assert (len(read("table.xlsx")), len(read("table.xlsx", key="small"))) == (40, 10)
    with pytest.raises(InputError, match=r"no sheet 'big'.*'Small'"):
        read("table.xlsx", key="big")


def test_a_stray_cell_at_the_end_of_a_sheet_is_named():
    book = openpyxl.load_workbook(workbook(TABLE))
    book.active["XFD1048576"] = "x"
    book.save("table.xlsx")
    with pytest.raises(InputError, match="stray cell"):
        read("table.xlsx")


@pytest.mark.parametrize("form", ["plain", "gzipped", "parquet", "workbook"])
def test_a_table_past_a_limit_is_refused_with_the_numbers(form, monkeypatch):
    name = FORMS[form]()
    monkeypatch.setattr(limits, "max_table_bytes", lambda: 61_000)
    with pytest.raises(InputError, match=r"rows of 6 columns.*here 61.0 kB.*\.npy"):
        read(name)
    monkeypatch.setattr(limits, "MAX_COLUMNS", 5)
    with pytest.raises(InputError, match="6 columns, and the limit is 5"):
        read(name)


@pytest.mark.parametrize("tail", ["", "\nA note\n"])
def test_the_limit_holds_where_the_first_rows_mislead(tail, monkeypatch):
    noise = np.random.default_rng(0).random((300, 2))
    text = as_csv([["a", "b"], *noise.tolist()]) + tail + "1,2\n" * 100_000
    monkeypatch.setattr(limits, "max_table_bytes", lambda: 1_000_000)
    with pytest.raises(InputError, match="about 100,3"):
        read(save(gzip.compress(text.encode()), "table.csv.gz"))
