"""Tables through `train`, `predict`, `sweep`, `report` and `complexity`."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.metrics import balanced_accuracy_score

import idsam
from idsam.config.fields import with_fields
from idsam.config.loading import settings_of
from idsam.runs.assembly import batch_size_for, choose_model, total_steps_for
from idsam.runs.run_data import load_run_data
from tests.helpers import flags


def patients(count, seed):
    """The class follows from a number in small units and from a category, and one is rare."""
    rng = np.random.default_rng(seed)
    is_high, ward = rng.random(count) < 0.5, rng.choice(["north", "south"], count)
    return pd.DataFrame(
        {
            "patient": [f"P{seed}-{number:03}" for number in range(count)],
            "dose": (is_high + rng.normal(0, 0.1, count)) / 1000,
            "income": np.where(rng.random(count) < 0.1, np.nan, rng.normal(5e4, 1e4, count)),
            "ward": ward,
            "year": 2020,
            "outcome": np.where(is_high & (ward == "north"), "ill", "well"),
        }
    )


TRAIN, TEST = patients(100, seed=0), patients(40, seed=1)
FIELDS = {"data.labels": "outcome", "model.hidden": "16,8", "num_epochs": 40, "eval.times": 1}


def table_config(**fields):
    return with_fields(idsam.load_config("table"), FIELDS | fields)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    TRAIN.to_csv(folder / "train.csv", index=False)
    TEST.to_csv(folder / "test.csv", index=False)
    return {"data.source": folder / "train.csv", "data.test_source": folder / "test.csv"}


@pytest.fixture(scope="module")
def run(files, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    return workdir, idsam.train(table_config(**files), workdir)


def test_numbers_categories_and_gaps_are_learnt(run):
    workdir, summary = run
    assert summary.num_examples == {"train": 100, "test": 40}
    assert summary.keep_prob != 0.7  # The auto rule has moved it.
    assert summary.test_accuracy >= 0.95
    found = idsam.predict(workdir, TEST)
    named = np.array(found.class_names)[found.classes]
    assert summary.test_balanced_accuracy == balanced_accuracy_score(TEST.outcome, named)


def test_the_preprocessing_is_of_the_training_rows_alone_and_stored_as_numbers(run):
    stored = json.loads((run[0] / "config.json").read_text())["resolved"]["preprocessor"]
    assert (stored["numbers"], stored["categories"]) == (
        ["dose", "income", "year"],
        [["ward", "north", "south"]],
    )
    numbers = TRAIN[["dose", "income", "year"]]
    filled = numbers.fillna(numbers.median())
    assert stored["fill"] == pytest.approx(numbers.median().tolist())
    assert stored["centre"] == pytest.approx(filled.mean().tolist())
    assert stored["spread"] == pytest.approx([*filled.std(ddof=0)[:2], 1])


def test_predict_knows_columns_by_name_and_carries_the_identifier(run, command):
    expected = idsam.predict(run[0], TEST).probabilities
    TEST.drop(columns="outcome").assign(note="new").iloc[:, ::-1].to_csv("new.csv", index=False)
    rows = list(csv.DictReader(io.StringIO(command("predict", run[0], "new.csv")[1])))
    assert [row["patient"] for row in rows] == TEST.patient.tolist()
    assert [float(row["p(ill)"]) for row in rows] == pytest.approx(expected[:, 0], abs=1e-5)


def test_predict_names_a_missing_column_and_an_unseen_category(run, caplog):
    with pytest.raises(ValueError, match=r"lacks 1 column.*'dose'"):
        idsam.predict(run[0], TEST.drop(columns="dose"))
    found = idsam.predict(run[0], TEST.assign(ward="east"))
    assert np.isfinite(found.probabilities).all()
    assert "east" in caplog.text


def test_a_frame_in_memory_gives_the_run_of_its_file(run, files):
    config = table_config(**{"data.test_source": files["data.test_source"]})
    for number, data in enumerate([TRAIN, (TRAIN.drop(columns="outcome"), TRAIN.outcome)]):
        summary = idsam.train(config, f"run{number}", data=data)
        assert summary.test_loss == pytest.approx(run[1].test_loss, rel=1e-4)


@pytest.mark.slow
def test_gaps_and_fill_values_that_tell_the_class_are_learnt():
    """A value at the median hides the gaps, so only their marks can tell."""
    rng = np.random.default_rng(0)
    is_ill = rng.random(200) < 0.4
    dose = np.where(is_ill, rng.choice([np.nan, -9999], 200), rng.choice([1, 2, 2, 2, 2, 3], 200))
    frame = pd.DataFrame({"dose": dose, "age": rng.normal(size=200), "outcome": is_ill})
    assert idsam.train(table_config(num_epochs=10), "run", data=frame).test_accuracy == 1


@pytest.mark.parametrize("name", ["NO", "sales_to_date", "id_current_uA"])
def test_renaming_a_column_of_measurements_keeps_the_split(name):
    frame = TRAIN.assign(x=np.random.default_rng(0).integers(100, 900, len(TRAIN)))
    settings = settings_of(table_config())
    one, other = (load_run_data(settings, frame.rename(columns={"x": n})) for n in ("x", name))
    assert other.train.source.kinds[name] == "number"
    np.testing.assert_array_equal(one.test.rows, other.test.rows)


def test_a_sparse_matrix_gives_the_run_of_its_array():
    x = np.random.default_rng(0).poisson(0.3, (100, 4)).astype(np.float32)
    config, y = table_config(max_steps=6), x[:, 0] > 0
    dense = idsam.train(config, "dense", data=(x, y))
    assert idsam.train(config, "sparse", data=(scipy.sparse.csr_array(x), y)) == dense
    found = [idsam.predict("dense", rows).probabilities for rows in (x, scipy.sparse.coo_array(x))]
    np.testing.assert_array_equal(*found)


def test_every_row_can_be_trained_on(files, command):
    fields = FIELDS | {"data.source": files["data.source"], "data.test_fraction": 0}
    assert command("train", "--config=table", *flags(fields), "--workdir=run")[0] == 0
    result = json.loads(Path("run/result.json").read_text())
    assert (result["num_examples"], result["test_accuracy"]) == ({"train": 100}, None)
    assert command("report", "run")[0] == command("predict", "run", files["data.source"])[0] == 0
    status, _, err = command("sweep", "--config=table", *flags(fields), "--workdir=sweep")
    assert (status, "data.test_fraction above 0" in err) == (1, True)


@pytest.mark.slow
def test_a_sweep_and_its_report(files):
    idsam.sweep(table_config(**files, max_steps=3), "sweep", seeds=1, keep_probs=[0.5])
    report = idsam.report("sweep")
    arms = [(row["arm"], row["keep_prob"]) for row in csv.DictReader(report.csv.open())]
    assert arms == [("no dropout", "1.0"), ("baseline", "0.7"), ("grid", "0.5")]
    assert "is no usable keep probability" in report.verdict[-1]
    assert "ill" in report.page.read_text()


@pytest.mark.slow
def test_the_measures_of_a_run_and_the_study(run, files):
    assert idsam.measure_run(run[0], examples=16).sensitivity > 0
    small = {"num_seeds": 2, "steps": 400, "sizes": (100,), "widths": (16,), "control_epochs": 0}
    fields = small | files | {"data.labels": "outcome", "learning_rate": 0.01}
    result = idsam.complexity_study(with_fields(idsam.load_config("gaussian_mlp"), fields), "study")
    assert result["test_size"] == 40
    assert min(result["cells"][0]["plain"]["test_accuracy"]) >= 0.95


@pytest.mark.parametrize("num_rows", [5, 48, 16_000, 800_000])
def test_the_defaults_suit_any_number_of_rows(num_rows):
    settings = settings_of(idsam.load_config("table"))
    batch_size = batch_size_for(settings, num_rows)
    total_steps = total_steps_for(settings, choose_model(settings), num_rows)
    assert batch_size <= num_rows
    assert 50 <= total_steps <= 50_000
    assert total_steps * batch_size >= 3 * num_rows


@pytest.mark.parametrize(
    ("num_rows", "m", "batch_size"), [(5, 32, 5), (900, 32, 32), (16_000, 48, 96), (10**6, 32, 512)]
)
def test_the_batch_is_whole_groups_and_near_the_root_of_the_rows(num_rows, m, batch_size):
    settings = settings_of(with_fields(idsam.load_config("table"), {"sam.m": m}))
    assert batch_size_for(settings, num_rows) == batch_size
