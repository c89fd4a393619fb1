"""A notebook's set-up, and then a TFDS recipe's whole way, on the versions that Colab has."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from tests.helpers import ROOT, flags

SMALL = {"model.depth": 10, "model.width": 1, "batch_size": 8, "num_epochs": 2, "id.value": 1.0}


def set_up_cell(path):
    [cell] = (cell for cell in nbformat.read(path, 4).cells if '"install"' in cell.source)
    return cell.source


@pytest.fixture
def colab():
    """Runs Python in the environment of `.ci/colab.txt`, which the test changes."""
    if "IDSAM_TEST_COLAB" not in os.environ:
        pytest.skip("IDSAM_TEST_COLAB must name a fresh virtual environment of .ci/colab.txt")
    interpreter = Path(os.environ["IDSAM_TEST_COLAB"], "bin", "python")
    hook = Path("hook").absolute()
    hook.mkdir()

    def run(*arguments):
        # pip's cache can hold a wheel of the folder's earlier content.
        environment = os.environ | {"PYTHONPATH": str(hook), "PIP_NO_CACHE_DIR": "1"}
        done = subprocess.run(
            [interpreter, *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done

    return run


@pytest.mark.parametrize("is_uploaded", [False, True])
def test_the_set_up_finds_the_project_or_asks_for_it(is_uploaded, monkeypatch):
    wheel, commands = Path("idsam-1-py3-none-any.whl"), []
    if is_uploaded:
        wheel.touch()
    files = SimpleNamespace(upload=lambda: {} if is_uploaded else {wheel.name: b""})
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(files=files))
    monkeypatch.setattr("importlib.metadata.distributions", list)
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    for path in ROOT.glob("notebooks/*.ipynb"):
        settings, set_up, *_ = (c for c in nbformat.read(path, 4).cells if c.cell_type == "code")
        exec(f"{settings.source}\n{set_up.source}", {})
    assert {command[-1] for command in commands} == {f"idsam @ {wheel.resolve().as_uri()}"}


@pytest.mark.slow
def test_a_tfds_set_is_prepared_trained_on_and_resumed(colab):
    [cell] = {set_up_cell(path) for path in ROOT.glob("notebooks/*.ipynb")}
    colab("-c", f"SOURCE, EXTRAS = {str(ROOT)!r}, '[prepare]'\n{cell}")

    # Every interpreter loads this file, so the child process that prepares the set knows it too.
    shutil.copy(ROOT / "tests" / "tfds_stripes.py", "hook/sitecustomize.py")
    fields = flags(SMALL | {"data.source": "idsam_stripes"})
    train = ["-m", "idsam", "train", "--config=svhn_wrn", *fields, "--workdir=run"]
    assert "Downloading and preparing" in colab(*train, "--config.max_steps=3").stderr
    resumed = colab(*train).stderr
    assert "Resuming from step 3" in resumed
    assert "Downloading and preparing" not in resumed

    result = json.loads(Path("run/result.json").read_text())
    assert (result["steps"], result["num_examples"]["train"]) == (12, 50)
    assert result["environment"]["jax"] == "0.7.2"
    assert not Path(os.environ["TFDS_DATA_DIR"]).exists()
    assert "Confusion matrix" in colab("-m", "idsam", "report", "run").stdout
    estimate = colab("-m", "idsam", "estimate", "idsam_stripes", "--json").stdout
    assert json.loads(estimate)["num_samples"] == 40
