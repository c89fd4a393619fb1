"""What the second release stored still opens, and goes on as it would have under that release.

tests/stored/make_v2.py wrote the directories and the expected numbers, by running that release.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import idsam
from idsam.config.fields import with_fields
from tests.test_stored import STORED, close_to, losses

EXPECTED = json.loads((STORED / "v2.json").read_text())
RUNS = EXPECTED["runs"]


def unpack(name):
    """Copy a stored directory to the test's own folder, beside the data that it names."""
    for each in ("data", name):
        shutil.copytree(STORED / "v2" / each, each)
    for record in (*Path(name).rglob("config.json"), *Path(name).rglob("run/metadata")):
        record.write_text(record.read_text().replace('"/stored/', f'"{Path.cwd()}/'))


def first_config(stored):
    """The config of the command that began the work."""
    return with_fields(idsam.load_config(stored["config"]), stored["fields"])


def assert_predicts(model, run):
    found, expected = idsam.predict(model, run["fields"]["data.source"]), run["predictions"]
    assert list(found.class_names) == expected["class_names"]
    assert list(found.names) == expected["names"]
    assert found.probabilities == close_to(np.array(expected["probabilities"]))


@pytest.mark.parametrize("name", [name for name in RUNS if RUNS[name]["predictions"]])
def test_a_run_and_its_new_export_predict_the_same(name):
    unpack(name)
    assert_predicts(name, RUNS[name])
    idsam.export(name, "model.safetensors")
    assert_predicts(idsam.load_model("model.safetensors", allow_code=True), RUNS[name])


@pytest.mark.parametrize("name", ["pictures_finished", "auto_finished", "frozen_finished"])
def test_an_exported_file_predicts_the_same(name):
    shutil.copytree(STORED / "v2/data", "data", ignore=shutil.ignore_patterns("tiny"))
    model = idsam.load_model(STORED / f"v2/{name}.safetensors", allow_code=True)
    assert_predicts(model, RUNS[name])


@pytest.mark.parametrize("name", RUNS)
def test_the_command_that_began_a_run_resumes_it_to_the_same_losses(name):
    unpack(name)
    expected = RUNS[name]
    summary = idsam.train(first_config(expected), name)
    assert losses(name) == close_to(expected["losses"])
    for field, value in expected["summary"].items():
        assert getattr(summary, field) == close_to(value), field
    assert summary.num_examples == expected["num_examples"]


def test_a_finished_run_reports():
    unpack("auto_finished")
    accuracy = json.loads(Path("auto_finished/result.json").read_text())["test_accuracy"]
    assert f"{100 * accuracy:.2f}" in Path(idsam.report("auto_finished").page).read_text()


def test_a_varied_sweep_goes_on_with_the_same_arms_and_losses():
    unpack("sweep")
    expected = EXPECTED["sweep"]
    config = with_fields(first_config(expected), {"data.validation_fraction": 0})  # It meant 0.1.
    idsam.sweep(config, "sweep", seeds=2, vary=expected["vary"])
    assert {run.as_posix() for run in Path("sweep").glob("*/*/seed=*")} == set(expected["losses"])
    for run, run_losses in expected["losses"].items():
        assert losses(run) == close_to(run_losses), run
