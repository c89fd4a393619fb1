"""Fill values are never measured, the model sees what is missing, and other units are refused."""

import json

import numpy as np
import pandas as pd
import pytest

from idsam.common.errors import InputError
from idsam.data.preprocessing.catalogue import from_record, to_record
from idsam.data.preprocessing.columns import Columns
from tests.data.tables.samples import read

COUNT = 400
ROWS = np.arange(COUNT)
POINTS = np.random.default_rng(0).normal(50, 3, (COUNT, 3))


def fitted(x, scale="standard", **options):
    """As it comes back from a run's files."""
    columns = Columns.fit(read(x).examples, ROWS, scale, **options)
    return from_record(json.loads(json.dumps(to_record(columns), allow_nan=False)))


def prepared(columns, x):
    return columns.prepare(read(x).examples, "x")


def with_value(value, count=20):
    x = POINTS.copy()
    x[:count, 1] = value
    return x


@pytest.mark.parametrize("holder", [np.float32, pd.DataFrame])
@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize(
    "value, count", [(-9999, 20), (-99, 300), (999, 1), (-999.9, 2), (1e20, 1), (-32768, 9)]
)
def test_a_fill_value_is_a_missing_cell(value, count, scale, holder):
    x, gaps = holder(with_value(value, count)), holder(with_value(np.nan, count))
    columns = fitted(x, scale)
    np.testing.assert_array_equal(prepared(columns, x), prepared(fitted(gaps, scale), gaps))
    assert [(f["value"], f["num_cells"]) for f in columns.fill_values] == [(value, count)]


def test_a_fill_value_that_training_lacked_is_missing_too():
    columns = fitted(POINTS)
    new = prepared(columns, with_value(-9999))
    np.testing.assert_array_equal(new, prepared(columns, with_value(np.nan)))


@pytest.mark.parametrize("value, count", [(-5555, 20), (-1, 20), (1e15, 1)])
def test_another_far_value_is_a_question_that_data_missing_settles(value, count):
    x = with_value(value, count)
    with pytest.raises(InputError, match=r"of 'column2'.*data\.missing"):
        fitted(x)
    assert fitted(x, missing=(str(value),)).spread == fitted(with_value(np.nan, count)).spread
    assert fitted(x, missing=("nan",)).spread[1] == pytest.approx(x[:, 1].std())


def test_a_negative_code_among_positive_values_is_a_question():
    x = with_value(39) - 40
    x[20:] = 10 + (x[20:] - 10) / 3
    with pytest.raises(InputError, match="-1 fills 20 cells"):
        fitted(x)


def test_ordinary_numbers_are_no_fill_values():
    rng, shape = np.random.default_rng(0), (COUNT, 50)
    is_present = rng.random(shape) < 0.02
    for x in (
        rng.standard_cauchy(shape),
        rng.lognormal(0, 3, shape),
        rng.integers(-99, 1000, shape),
        rng.zipf(2, shape) * is_present,
        rng.normal(2000, 5, shape) * ~is_present,
    ):
        assert fitted(x).fill_values == []


def test_the_model_sees_which_cells_were_missing():
    frame = pd.DataFrame(with_value(np.nan), columns=["c", "b", "a"]).assign(k=["u", "v"] * 200)
    frame.loc[5:9, "c"] = -9999
    columns = fitted(frame, mark_missing=True)
    assert columns.feature_columns == ["a", "b", "c", "b", "c", "k", "k"]
    marks = prepared(columns, frame)[:, 3:5]
    assert [np.flatnonzero(each).tolist() for each in marks.T] == [[*range(20)], [*range(5, 10)]]
    assert prepared(fitted(frame), frame).shape == (COUNT, 5)


DRAWS = {
    "weight": lambda rng, count: rng.normal(70, 12, count),
    "share": lambda rng, count: rng.uniform(0, 1, count),
    "change": lambda rng, count: rng.normal(0, 1, count),
    "income": lambda rng, count: rng.lognormal(10, 0.7, count),
    "dose": lambda rng, count: rng.uniform(5, 9, count) * (np.arange(count) % 3 > 0),
}


def drawn(seed, count):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: draw(rng, count) for name, draw in DRAWS.items()})


@pytest.mark.parametrize("factor", [1000, 100, 0.01, 0.001])
@pytest.mark.parametrize("name", DRAWS)
def test_a_column_in_other_units_is_refused_with_both_ranges(name, factor):
    training, new = drawn(0, COUNT), drawn(1, 10)
    columns = fitted(training)
    new[name] *= factor
    doubt = columns.doubt_of_range(read(new).examples, "new.csv")
    for values in (new[name], training[name]):
        assert f"from {values.min():.4g} to {values.max():.4g}" in doubt
    assert not columns.doubt_of_range(read(new[:9]).examples, "new.csv")


def test_rows_like_the_training_rows_are_not_refused():
    columns = fitted(drawn(0, COUNT))
    for seed in range(50):
        new = drawn(seed + 1, 10)
        new.iloc[3] *= 1000
        for rows in (new, new.iloc[[1] * 10], new.assign(dose=0, income=np.nan)):
            assert not columns.doubt_of_range(read(rows).examples, "new.csv")
