"""What the third release stored still opens, and goes on as it would have under that release.

tests/stored/make_v3.py wrote the directories and the expected numbers, by running that release.
"""

import json
import shutil
from pathlib import Path

import pytest

import idsam
from idsam.config.fields import with_fields
from tests.test_stored import STORED, close_to, losses
from tests.test_stored_v2 import assert_predicts, first_config

EXPECTED = json.loads((STORED / "v3.json").read_text())
RUNS, SWEEPS = EXPECTED["runs"], EXPECTED["sweeps"]


def unpack(name):
    for each in ("data", name):
        shutil.copytree(STORED / "v3" / each, each)


def carry_on(name):
    expected = SWEEPS[name]
    idsam.sweep(first_config(expected), name, seeds=2, vary=expected["vary"])
    assert {run.as_posix() for run in Path(name).glob("*/*/seed=*")} == set(expected["losses"])
    for run, run_losses in expected["losses"].items():
        assert losses(run) == close_to(run_losses), run


@pytest.mark.parametrize("name", RUNS)
def test_a_run_predicts_the_same_and_resumes_to_the_same_losses(name):
    unpack(name)
    expected = RUNS[name]
    assert_predicts(name, expected)
    summary = idsam.train(first_config(expected), name)
    assert losses(name) == close_to(expected["losses"])
    for field, value in expected["summary"].items():
        assert getattr(summary, field) == close_to(value), field
    assert summary.num_examples == expected["num_examples"]


def test_an_exported_file_predicts_the_same():
    shutil.copytree(STORED / "v3/data", "data")
    assert_predicts(STORED / "v3/table_finished.safetensors", RUNS["table_finished"])


@pytest.mark.slow
def test_a_dropout_sweep_keeps_the_rho_that_it_began_with_and_its_report_says_so():
    unpack("dropout_sweep")
    carry_on("dropout_sweep")
    assert "the run: sam.rho from" in " ".join(idsam.report("dropout_sweep").verdict)


@pytest.mark.slow
def test_a_sweep_learns_its_test_examples_when_it_goes_on():
    unpack("split_sweep")
    assert "did not record the arms' test examples" in idsam.report("split_sweep").verdict[0]
    carry_on("split_sweep")
    assert "scored on other test examples" in idsam.report("split_sweep").verdict[0]


@pytest.mark.slow
def test_a_study_keeps_its_finished_cells_and_adds_the_missing_one():
    unpack("study")
    expected = json.loads(Path("study/result.json").read_text())["cells"]
    Path("study/result.json").unlink()
    Path("study/cells/main,width=4,size=8.json").unlink()
    # No training gives this norm, so it can only come from the file.
    kept_file = Path("study/cells/main,width=4,size=24.json")
    kept = json.loads(kept_file.read_text())
    kept["plain"]["weight_norm"] = expected[1]["plain"]["weight_norm"] = [123.0, 456.0]
    kept_file.write_text(json.dumps(kept))

    config = with_fields(idsam.load_config("gaussian_mlp"), EXPECTED["study"])
    added, *others = idsam.complexity_study(config, "study")["cells"]
    assert others == expected[1:]
    assert added["plain"]["weight_norm"] == close_to(expected[0]["plain"]["weight_norm"])
