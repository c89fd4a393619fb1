"""What a stranger does first: install from outside the checkout, and open a notebook."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import nbclient
import nbformat
import pytest

from tests.helpers import ROOT, python

pytestmark = pytest.mark.slow

# A notebook's cells run as they are, but the config that they load asks for less training.
SHRINK = """
import idsam
from idsam.runs.fields import with_fields

idsam.load_config = lambda name, load=idsam.load_config: with_fields(load(name), {})
"""
SHORT_RUN = {"batch_size": 8, "eval.max_examples": 100, "eval.batch_size": 100}
SMALLER = {
    "2_training": SHORT_RUN | {"data.train_size": 128},
    "3_sweep": SHORT_RUN | {"data.train_size": 400, "num_epochs": 1},
    "4_when_dropout_helps": {"steps": 50, "widths": (10,), "data.test_size": 500},
}


def test_a_wheel_and_a_git_url_install():
    def run(program, *arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(
            [program, *arguments], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-cache-dir",
        "--wheel-dir=wheels",
        ROOT,
    )
    venv.create("fresh", with_pip=True)
    [wheel] = Path("wheels").glob("idsam-*.whl")
    for number, source in enumerate([wheel, f"git+{ROOT.as_uri()}"]):
        run("fresh/bin/pip", "install", "--no-compile", source)
        train = ["train", "--config=quickstart", "--config.max_steps=2", f"--workdir={number}"]
        run("fresh/bin/idsam", *train)
        run("fresh/bin/idsam", "report", str(number))
        assert json.loads(Path(f"{number}/result.json").read_text())["keep_prob"] == 900 / 2352
        run("fresh/bin/pip", "uninstall", "--yes", "idsam")
        assert not Path("fresh/bin/idsam").exists()
    assert "tensorflow" not in run("fresh/bin/pip", "list")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_pictures(path):
    notebook = nbformat.read(path, 4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(SHRINK.format(SMALLER.get(path.stem))))
    notebook = nbclient.execute(notebook, cwd=Path.cwd(), timeout=1800)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2


def test_the_accelerator_checklist_rehearses_on_cpu():
    pytest.importorskip("torch")
    out = python("-m", "benchmarks.accelerator", "--small").stdout
    assert out.count(": exact") == 4
    assert out.count("one step") == 3
    assert "bit-exact" in out
