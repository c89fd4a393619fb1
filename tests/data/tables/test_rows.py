"""No row or column vanishes, and none is invented."""

import decimal
import gzip
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions
from idsam.data.readers import sources
from idsam.data.tables import limits, text
from tests.data.tables.forms import workbook
from tests.data.tables.samples import as_csv, features, fit, read, save

POINTS = np.random.default_rng(0).normal(size=(200, 5)).round(3)
FRAME = pd.DataFrame({"name": [f"N{n}" for n in range(200)], "x": POINTS[:, 0], "y": POINTS[:, 1]})
ROWS = [["A", 1.5, 2.5], ["B", 2.0, 1.0], ["C", 0.5, 3.0]]


def for_prediction(source, training=FRAME):
    columns = fit(read(training))
    options = columns.read_options(ReadOptions(with_labels=False, classes=("0", "1")))
    split = sources.read(source, options).train
    return split, columns.prepare(split.examples, "the new rows")


@pytest.mark.parametrize("seed", range(20))
def test_new_rows_are_all_kept_in_their_order(seed):
    choose = random.Random(seed)
    odd = [
        [None] * 3,
        ["Average", 1.3, None],
        ["Total", 4.0, 6.5],
        ["D", 4.0, 6.5],
        ["E", "?", "-"],
    ]
    rows = choose.sample(ROWS, choose.randint(1, 3)) + choose.sample(odd, choose.randint(1, 3))
    if seed % 2:
        choose.shuffle(rows)
    content = as_csv([list(FRAME), *rows], delimiter=choose.choice(",;\t"))
    split, prepared = for_prediction(save(content + "\n" * (seed % 3)))
    assert split.names == tuple(row[0] or "" for row in rows)
    median = FRAME["x"].median()
    expected = [row[1] if isinstance(row[1], float) else median for row in rows]
    np.testing.assert_allclose(prepared[:, 0], expected, rtol=1e-6)


def test_a_first_new_row_of_words_is_refused_unless_they_are_units():
    for write in (lambda rows: save(as_csv(rows)), workbook):
        with pytest.raises(InputError, match="2: 'pending' in the column 'x'"):
            for_prediction(write([list(FRAME), ["Z", "pending", "pending"], *ROWS]))
        assert len(for_prediction(write([list(FRAME), ["", "kg", "m/s"], *ROWS]))[0]) == 3


def test_an_empty_cell_of_one_new_row_without_a_header_shifts_nothing():
    training = save(as_csv(POINTS.tolist()), "training.csv")
    prepared = for_prediction(save("0.5,,1.5,2.5,3.5\n"), training)[1]
    np.testing.assert_allclose(prepared, [[0.5, np.median(POINTS[:, 1]), 1.5, 2.5, 3.5]], rtol=1e-6)


def test_two_new_columns_of_one_name_are_refused():
    with pytest.raises(InputError, match="two columns called 'x'"):
        for_prediction(save("x,y,x\n1,2,3\n"))
    with pytest.raises(InputError, match="two columns called 'y'"):
        for_prediction(FRAME[["x", "y", "y"]])


@pytest.mark.parametrize("name, top", [("glove.txt", ""), ("wiki.vec", "200 5\n")])
def test_word_vectors_may_have_quotes_among_their_words(name, top):
    words = [f"word{n}" for n in range(200)]
    words[0], words[30], words[60], words[90:93] = '"', '"hello', '"there', [",", "#", "a\xa0b"]
    lines = (
        f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, POINTS, strict=True)
    )
    np.testing.assert_array_equal(features(read(save(top + "".join(lines), name))), POINTS)


def test_two_stray_quotes_swallow_no_rows():
    lines = FRAME.to_csv(index=False).replace("N30,", '"N30,').replace("N60,", '"N60,')
    with pytest.raises(InputError, match="line 32: a quote is never closed"):
        read(save(lines))


def test_a_first_row_that_happens_to_rise_is_kept_or_a_question():
    counts = np.random.default_rng(0).integers(0, 90, (50, 12))
    for first in ([10, 20, 35], [3, 8, 40, 41]):
        rows = [first, *counts[:, : len(first)].tolist()]
        assert features(read(save(as_csv(rows)))).tolist() == rows
    for first in (np.sort(POINTS[:12, 0]).tolist(), [4, 5, 6]):
        name = save(as_csv([first, *counts[:, : len(first)].tolist()]))
        with pytest.raises(InputError, match="may be a header"):
            fit(read(name))
        assert len(features(read(name, numbers=("column1",)))) == 51
        assert len(features(read(name, numbers=(str(first[0]),)))) == 50


@pytest.mark.parametrize("header", [[0, 1], [0, 1, 2], [2000, 2005, 2010], [400.5, 401, 401.5]])
def test_even_steps_that_no_data_could_be_are_a_header(header):
    counts = np.random.default_rng(0).integers(0, 90, (50, len(header))).tolist()
    assert features(read(save(as_csv([header, *counts])))).tolist() == counts


@pytest.mark.parametrize("padding", ["", ",,"])
@pytest.mark.parametrize("line", ["!dataset_table_end", "END", "Source: us"])
def test_a_closing_line_is_no_example(line, padding):
    assert len(read(save(FRAME.to_csv(index=False) + line + padding + "\n"))) == 200


def test_numbers_with_a_unit_are_a_question_and_few_levels_are_categories():
    weights = [f"{n} kg" for n in np.random.default_rng(0).integers(50, 97, 200)]
    frame = FRAME.assign(weight=weights, term=["36 months", "60 months"] * 100)
    with pytest.raises(InputError, match=r"'weight' holds numbers with units.*'50 kg'"):
        fit(read(frame))
    columns = fit(read(frame, ignore=("weight",)))
    assert [name for name, *_ in columns.categories] == ["term"]


def test_parquet_keeps_long_decimals_exact_and_every_index_level_out():
    ids = [10**17 + n for n in range(200)]
    names = pa.array(map(decimal.Decimal, ids), pa.decimal128(20, 2))
    pyarrow.parquet.write_table(pa.table({"id": names, "x": POINTS[:, 0]}), "t.parquet")
    assert read("t.parquet").names == tuple(map(str, ids))
    FRAME.assign(visit=np.arange(200) % 4).set_index(["name", "visit"]).to_parquet("t.parquet")
    assert fit(read("t.parquet")).feature_columns == ["x", "y"]


def polars(**columns):
    pl = pytest.importorskip("polars")
    return pl.DataFrame({"x": POINTS[:, 0]} | {name: make(pl) for name, make in columns.items()})


def arrow(cells):
    return pa.table({"x": POINTS[:, 0], "z": cells})


@pytest.mark.parametrize(
    "make, width",
    [
        (lambda: FRAME.assign(y=pd.cut(FRAME["y"], 3)), 4),
        (lambda: FRAME.assign(y=pd.period_range("2020-01-01", periods=200)), 1),
        (lambda: FRAME.set_index([np.arange(200) // 4, np.arange(200) % 4]), 2),
        (lambda: FRAME.assign(y=POINTS[:, 1] * 1j), 1),
        (lambda: polars(z=lambda pl: pl.Series(["a", None] * 100, dtype=pl.Categorical)), 3),
        (lambda: polars(z=lambda pl: pl.Series(["a", "b"] * 100, dtype=pl.Enum(["a", "b"]))), 3),
        (lambda: polars(z=lambda pl: pl.Series([b"\xff"] * 200)), 1),
        (lambda: polars(z=lambda pl: pl.Series(POINTS)), 6),
        (lambda: arrow(pa.FixedShapeTensorArray.from_numpy_ndarray(POINTS)), 6),
        (lambda: arrow(pa.array([*range(199), 2**31 - 1], pa.int32()).cast(pa.date32())), 1),
        (lambda: arrow(pa.array([*range(199), 2**63 - 1]).cast(pa.timestamp("us"))), 1),
        (lambda: arrow(pa.array([{"a": 1}] * 200)), 1),
    ],
)
def test_unusual_types_of_column_are_read(make, width):
    found = features(read(make()))
    assert found.shape == (200, width)
    np.testing.assert_array_equal(found[:, 0], POINTS[:, 0])


def test_a_cell_may_hold_a_long_vector():
    x = np.random.default_rng(0).normal(size=(3, 8192))
    split = read(save(as_csv([["id", "vector"], *zip("abc", x.tolist(), strict=True)])))
    np.testing.assert_array_equal(split.examples[np.arange(3)], x)


@pytest.mark.parametrize("size", [50, 333])
def test_the_size_of_the_chunks_changes_nothing(size, monkeypatch):
    frame = FRAME.assign(note=['one\n\n"two",\nthree', "plain"] * 100)
    name = save(frame.to_csv(index=False).replace("\nN7,", "\n\n\nN7,"))
    whole = read(name).examples
    monkeypatch.setattr(text, "_CHUNK_CHARACTERS", size * 4)
    monkeypatch.setattr(text, "_HEAD_LINES", 8)
    parts = read(name).examples
    np.testing.assert_array_equal(parts[np.arange(200)], whole[np.arange(200)])
    np.testing.assert_array_equal(parts.lines, whole.lines)


def test_a_packed_file_past_the_limit_is_refused_before_it_is_parsed(monkeypatch):
    packed = gzip.compress(b"0,1,0,0\n" * 2**20, 9)
    monkeypatch.setattr(limits, "max_table_bytes", lambda: 10**9)
    monkeypatch.setattr(text, "_parse", None)
    with pytest.raises(InputError, match="rows of 4 columns"):
        read(save(packed * 1000, "table.csv.gz"))
