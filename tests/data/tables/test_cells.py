"""What a column's cells mean: numbers, categories, labels, or nothing to learn from."""

import numpy as np
import pandas as pd
import pytest

from idsam.common.errors import InputError
from tests.data.tables.samples import as_csv, features, fit, read, save

COUNT = 40
NOISE = np.random.default_rng(0).normal(size=COUNT).round(2).tolist()
SHUFFLED = np.random.default_rng(0).permutation(COUNT)
IDENTIFIER = "an index or identifier"


def with_column(name, cells, **options):
    """A file of a column of noise, and the given one."""
    cells = (list(cells) * COUNT)[:COUNT]
    return read(save(as_csv([["noise", name], *zip(NOISE, cells, strict=True)])), **options)


@pytest.mark.parametrize(
    "cells, values",
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "1,234,567"], [1234, 1_234_567]),
        (["1.234", "1.234.567"], [1234, 1_234_567]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["12,34,567.5", "1 234"], [1_234_567.5, 1234]),
        (["12.5%", "50 %"], [0.125, 0.5]),
        (["-€5", "7,50 €"], [-5, 7.5]),
        (["(3)", "4-"], [-3, -4]),
        (["TRUE", "false"], [1, 0]),
        (["+.5", "1e-3"], [0.5, 0.001]),
    ],
)
def test_numbers_in_many_notations(cells, values):
    split = read(
        save(as_csv([["x", "y"], *([cell, "ab"[n % 2]] for n, cell in enumerate(cells * 5))]))
    )
    assert features(split)[:2, 0].tolist() == values


@pytest.mark.parametrize("separator, cell", [(",", "1,234"), (";", "1.234"), (";", "1,234")])
def test_an_unclear_mark_is_never_guessed(separator, cell):
    name = save(as_csv([["a", "b"], *([cell, n % 3] for n in range(9))], delimiter=separator))
    with pytest.raises(InputError, match=f"line 2: '{cell}'.*--decimal"):
        features(read(name))
    other = "," if "." in cell else "."
    assert features(read(name, decimal=cell[1]))[0, 0] == 1.234
    assert features(read(name, decimal=other))[0, 0] == 1234


def test_other_columns_settle_an_unclear_mark():
    assert features(read(save("a;b\n" + "1.234;0,5\n" * 5)))[0].tolist() == [1234, 0.5]


@pytest.mark.parametrize(
    "name, cells, kind",
    [
        ("x", range(COUNT), IDENTIFIER),
        ("Unnamed: 0", SHUFFLED * 3, IDENTIFIER),
        ("PassengerId", SHUFFLED * 7, IDENTIFIER),
        ("sample_id", [f"S{n // 4 * 4 + min(n % 4, 2)}" for n in range(COUNT)], IDENTIFIER),
        ("x", [f"A remark, number {n}" for n in range(COUNT)], "text that differs from row to row"),
        ("x", ["2024-01-05 10:00", "2024-02-05 11:30"], "dates or times"),
        ("x", ["5 Jan 2024", "6 Feb 2024"], "dates or times"),
        ("visit_date", [44_000, 45_100], "dates or times"),
        ("x", [3, 5, "unknown"], "number"),
        ("x", ["", "NA"], "empty"),
        ("x", ["same"], "the same text in every row"),
        ("acid", NOISE, "number"),
        ("x", [7], "number"),
        ("days since date", [3, 40], "number"),
        ("x", ["a", "b", ""], "category"),
        ("x", ["+", "-"], "category"),
        ("x", [0, 1, 2, "3+"], "category"),
        ("x", ["01234", "80331"], "category"),
    ],
)
def test_kinds_of_column(name, cells, kind, caplog):
    columns = fit(with_column(name, cells))
    kinds = dict.fromkeys(columns.numbers, "number") | columns.left_out
    kinds |= {column: "category" for column, *_ in columns.categories}
    assert kinds[name] == kind
    assert repr(name) in caplog.text


def test_the_users_word_decides_a_kind():
    assert fit(with_column("id", range(COUNT), numbers=("ID",))).numbers == ["noise", "id"]
    assert fit(with_column("x", [1, 2.0], categories=("x",))).categories == [["x", "1", "2"]]
    assert fit(with_column("x", ["1.5", "oops", "2.5"], ignore=("x",))).left_out == {"x": "ignored"}
    with pytest.raises(InputError, match="no column 'z', which --ignore"):
        fit(with_column("x", [1, 2], ignore=("z",)))


@pytest.mark.parametrize(
    "cells, labels",
    [
        (["hid", "hId"], ["hid", "hId"]),
        ([" a", "a "], ["a", "a"]),
        (["1.0", "10"], [1, 10]),
        (["01", "1"], ["01", "1"]),
        (["None", "Mild"], ["None", "Mild"]),
        (["Na", "K"], ["Na", "K"]),
        (["0.5", "1.5"], ["0.5", "1.5"]),
    ],
)
def test_labels_keep_their_meaning(cells, labels, caplog):
    assert with_column("y", cells, labels="y").labels.tolist() == labels * (COUNT // 2)
    assert "WARNING" not in caplog.text


def test_rows_without_a_label_are_left_out_and_counted(caplog):
    split = with_column("y", ["a", "b", "", "NA"], labels="y")
    assert features(split)[:, 0].tolist() == [x for n, x in enumerate(NOISE) if n % 4 < 2]
    assert "Left out 20 rows without a label. The first is table.csv, line 4" in caplog.text


def test_a_column_called_class_is_never_a_feature():
    assert fit(with_column("Class", [1, 2])).left_out == {"Class": "the labels"}


def test_a_frames_types_are_understood():
    frame = pd.DataFrame(
        {
            "a": pd.array([1, None, 5, 3], "Int64"),
            "b": pd.array([True, False, None, True], "boolean"),
            "c": pd.Categorical([7, 8, 7, 8]),
            "d": pd.to_timedelta([1, 2, 3, 4], "min"),
            "e": pd.date_range("2024-01-01", periods=4, tz="UTC"),
            "f": pd.arrays.SparseArray([0.0, 2.5, 0.0, 0.0], fill_value=0),
            "g": np.array([1, "2.5", None, 4.0], object),
            "h": np.array([1, 2, 3, 4], np.float16),
        },
        index=pd.Index(list("wxyz"), name="gene"),
    )
    split = read(frame)
    assert features(split).T.tolist() == [
        [1, 3, 5, 3],
        [1, 0, 1, 1],
        [60, 120, 180, 240],
        [0, 2.5, 0, 0],
        [1, 2.5, 2.5, 4],
        [1, 2, 3, 4],
        [1, 0, 1, 0],
        [0, 1, 0, 1],
    ]
    assert (split.names_header, split.names) == ("gene", tuple("wxyz"))


@pytest.mark.parametrize("first", [45_000, 20_240_101, 1_700_000_000])
def test_numbers_that_may_be_dates_are_a_question(first):
    days = (first + SHUFFLED**2 % 29).tolist()
    assert "seen" in fit(with_column("seen", days, numbers=("seen",))).numbers
    assert "seen" in fit(with_column("seen", [day + first for day in days])).numbers
    with pytest.raises(InputError, match="'seen' may be dates"):
        fit(with_column("seen", days))
