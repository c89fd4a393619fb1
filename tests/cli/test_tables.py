"""A table through `estimate`, `train` and `predict`."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest

import idsam
from idsam.config.fields import with_fields
from tests.data.tables.forms import FORMS, FRAME, PLAIN, ROWS
from tests.data.tables.samples import save, true_features
from tests.helpers import assert_same_arrays, brute_force, flags, last_checkpoint

SMALL_RUN = {"data.labels": "outcome", "model.hidden": (16,), "max_steps": 40}
SOME_FORMS = random.Random(0).sample(sorted(FORMS), 8)


def mle(x, k):
    distances = brute_force(x, k)[0]
    return (k - 1) / np.log(distances[:, -1:] / distances[:, :-1]).sum(axis=1).mean()


def estimate(command, source, *arguments):
    status, out, err = command("estimate", source, "--k=5", "--json", *arguments)
    assert status == 0, err
    return json.loads(out), err


def predictions(command, workdir, source, *arguments):
    status, out, err = command("predict", workdir, source, *arguments)
    assert status == 0, err
    return list(csv.DictReader(io.StringIO(out)))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("table") / "run"
    idsam.train(with_fields(idsam.load_config("table"), SMALL_RUN), workdir, data=FRAME)
    return workdir


@pytest.mark.parametrize("form", SOME_FORMS)
def test_estimate_measures_the_scaled_table(form, command):
    x = true_features(ROWS)
    x[:, :3] /= x[:, :3].std(axis=0)
    findings, _ = estimate(command, FORMS[form](), "--labels=outcome")
    assert findings["estimates"][0]["mle"] == pytest.approx(mle(x, 5), rel=1e-5)
    assert (findings["scale"], findings["num_filled"]) == ("standard", 1)


def test_estimate_says_what_it_did_to_the_table(command):
    status, out, err = command("estimate", save(PLAIN), "--labels=outcome", "--ignore=age")
    out = " ".join(out.split())
    assert status == 0 and "Scaling: standard" in out and "Filled 1 missing number" in out
    assert "Numbers (2 columns): 'delta', 'income'" in err
    assert "Categories (1 column): 'city'" in err
    assert "'id' (an index or identifier); 'age' (ignored); 'outcome' (the labels)" in err
    assert "Warning: 100% of the squared distance" not in err


def test_unscaled_columns_that_make_the_distance_are_named(command):
    findings, err = estimate(command, save(PLAIN), "--labels=outcome", "--scale=none")
    assert findings["estimates"][0]["mle"] == pytest.approx(mle(true_features(ROWS), 5), rel=1e-5)
    assert findings["dominant_columns"] == ["income"]
    assert "Warning: 100% of the squared distance" in err


def test_an_array_is_scaled_only_on_request(command):
    x = np.random.default_rng(0).normal(size=(40, 3)) * [1, 2, 30]
    np.save("x.npy", x)
    for arguments, measured in (((), x), (("--scale=standard",), x / x.std(axis=0))):
        findings, _ = estimate(command, "x.npy", *arguments)
        assert findings["estimates"][0]["mle"] == pytest.approx(mle(measured, 5), rel=1e-5)


@pytest.mark.parametrize("form", ["german thousands", "workbook with trimmings"])
def test_training_gives_the_same_weights_from_any_form(form, trained, command):
    fields = SMALL_RUN | {"data.source": FORMS[form]()}
    status, _, err = command("train", "--config=table", "--workdir=run", *flags(fields))
    assert status == 0, err
    assert_same_arrays(last_checkpoint("run"), last_checkpoint(trained))


def test_predictions_are_the_same_for_any_form(trained, command):
    expected = predictions(command, trained, save(PLAIN))
    assert [row["id"] for row in expected] == [row[0] for row in ROWS]
    assert (np.array([row["class"] for row in expected]) == FRAME["outcome"]).mean() > 0.9
    for form in SOME_FORMS:
        rows = predictions(command, trained, FORMS[form]())
        assert [list(row.values()) for row in rows] == [list(r.values()) for r in expected], form
    western = save(PLAIN.encode("cp1252"))
    assert predictions(command, trained, western, "--encoding=cp1252") == expected


def test_one_new_row_under_a_header_of_numbers(command):
    frame = pd.DataFrame(true_features(ROWS)[:, :3], columns=["7157", "672", "1956"])
    config = with_fields(idsam.load_config("table"), SMALL_RUN | {"max_steps": 1})
    idsam.train(config, "run", data=frame.assign(outcome=FRAME["outcome"]))
    frame.iloc[:1, ::-1].to_csv("new.csv", index=False)
    np.testing.assert_allclose(
        idsam.predict("run", "new.csv").probabilities,
        idsam.predict("run", frame).probabilities[:1],
        rtol=1e-5,
    )


def test_a_flag_of_estimate_leads_to_its_config_field(command):
    status, _, err = command("train", "--config=table", "--labels=outcome")
    assert (status, "--config.data.labels=outcome" in err) == (2, True)
    assert "--config.data.image_size=8" in command("train", "--config=custom", "--image-size=8")[2]
    assert "--config.data" not in command("report", "runs", "--labels=outcome")[2]


def test_embeddings_without_labels_are_not_taken_for_pictures(command):
    np.save("embeddings.npy", np.eye(8))
    status, _, err = command("train", "--config=table", "--config.data.source=embeddings.npy")
    assert (status, "--config.data.labels" in err, "picture" in err) == (1, True, False)
