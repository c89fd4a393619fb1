"""Filling, scaling and categories are fitted on the training rows, and fit new rows by name."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from idsam.common.errors import InputError
from idsam.data.preprocessing.catalogue import from_record, to_record
from idsam.data.preprocessing.columns import Columns
from tests.data.tables.forms import FRAME, german
from tests.data.tables.samples import as_csv, fit, read, save


def prepared(columns, source, **options):
    rows = columns.prepare(read(source, **options).examples, "the new rows")
    return rows[np.arange(len(rows))]


@pytest.mark.parametrize("holder", [np.array, pd.DataFrame, scipy.sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_scikit_learn_fitted_on_the_same_rows(holder, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(rng.normal(0, 1e4, 12), 10 ** rng.uniform(-3, 3, 12), (90, 12))
    x[rng.random(x.shape) < 0.1] = np.nan
    training = rng.permutation(90)[:50]
    oracle = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(x[training])
    columns = Columns.fit(read(holder(x)).examples, training, "standard")
    np.testing.assert_allclose(prepared(columns, holder(x)), oracle.transform(x), atol=1e-5)


def test_an_array_keeps_its_units_and_a_table_is_scaled():
    x = np.random.default_rng(0).normal(5, 3, (20, 4)).astype(np.float32)
    np.testing.assert_array_equal(prepared(fit(read(x), None), x), x)
    scaled = prepared(fit(read(pd.DataFrame(x)), None), pd.DataFrame(x))
    np.testing.assert_allclose(scaled.std(axis=0), 1, rtol=1e-5)


@pytest.mark.parametrize("size", [1e-300, 1, 1e300])
def test_scaling_does_not_depend_on_the_unit(size):
    x = np.array([[-1.0], [1.0]] * 3) * size
    assert prepared(fit(read(x), "standard"), x).ravel().tolist() == [-1, 1] * 3


def test_a_constant_column_stays_zero_and_a_wild_value_is_bounded():
    columns = fit(read(pd.DataFrame({"a": [0.1] * 6, "b": [-1.0, 1.0] * 3})), "standard")
    assert prepared(columns, pd.DataFrame({"a": [5.0], "b": [1e29]})).tolist() == [[0, 10]]


def test_a_category_of_the_other_rows_is_not_learnt(caplog):
    frame = pd.DataFrame({"colour": ["red", "blue"] * 5 + ["green"]})
    columns = Columns.fit(read(frame).examples, np.arange(10))
    assert prepared(columns, frame)[-3:].tolist() == [[0, 1], [1, 0], [0, 0]]
    assert "'green' in 'colour'" in caplog.text


def test_only_the_most_frequent_categories_are_told_apart(caplog):
    frame = pd.DataFrame({"town": [f"t{n}" for n in range(150)] * 2 + ["t149"]})
    [[_, *levels]] = fit(read(frame)).categories
    assert len(levels) == 100 and "t149" in levels
    assert "150 categories" in caplog.text


def test_the_stored_record_is_plain_and_gives_the_same_features():
    columns = fit(read(FRAME, labels="outcome"), "standard")
    record = json.loads(json.dumps(to_record(columns), allow_nan=False))
    np.testing.assert_array_equal(prepared(from_record(record), FRAME), prepared(columns, FRAME))


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_few_new_rows_are_known_by_their_columns_names(count):
    columns = fit(read(FRAME, labels="outcome"), "standard")
    new = FRAME[["income", "delta", "city", "age"]].rename(columns=str.title).assign(extra="x")
    new[4 - count : 4].to_csv("new.csv", index=False)
    expected = prepared(columns, FRAME)[4 - count : 4]
    np.testing.assert_array_equal(prepared(columns, "new.csv"), expected)


def test_a_missing_column_is_named():
    columns = fit(read(FRAME, labels="outcome"))
    with pytest.raises(InputError, match=r"lacks 1 column that the model .*: 'city'"):
        prepared(columns, FRAME.drop(columns="city"))


def test_new_rows_are_read_as_the_training_table_was():
    rows = [[n * n * 700.5, ["01", "02"][n % 2]] for n in range(10)]
    columns = fit(read(save(as_csv([["price", "code"], *rows], german, delimiter=";"))))
    assert prepared(columns, save("price;code\n1.234;2\n")).tolist() == [[1234, 0, 1]]


def test_a_model_of_an_array_takes_a_table_and_the_reverse():
    x = np.random.default_rng(0).normal(size=(20, 3))
    frame = pd.DataFrame(x, columns=["c", "a", "b"])
    for training in (x, frame):
        columns = fit(read(training), "standard")
        np.testing.assert_array_equal(prepared(columns, x), prepared(columns, frame))
    with pytest.raises(InputError, match=r"2 unnamed columns.*'c', 'a', 'b'"):
        prepared(columns, x[:, :2])


def test_a_lone_vector_is_told_how_to_become_a_row():
    x = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(InputError, match=r"1 unnamed column,.*the shape \(1, 3\)"):
        prepared(fit(read(x), "standard"), x[0])
