"""What the first release stored still opens, and goes on as it would have under that release.

tests/stored/make_v1.py wrote the directories and the expected numbers, by running that release.
"""

import csv
import dataclasses
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest

import idsam

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "v1.json").read_text())
MISREAD = {
    "split_folders": "took test_set, training_set for the classes, not flat, upright",
    "twelve_bits": "cut the pictures to 8 bits",
    "unlabelled_test": "took -1, 0, 1 for the classes, not 0, 1",
}


def close_to(value):
    """Processors and JAX versions round differently. A lost weight or momentum moves far more."""
    return None if value is None else pytest.approx(value, rel=1e-3, abs=1e-4)


def unpack(*names):
    """Copy stored directories to the test's own folder, beside the data that they name."""
    for name in ("data", *names):
        shutil.copytree(STORED / "v1" / name, name)


def losses(workdir):
    lines = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if "loss" in line]


def read_csv(path):
    return list(csv.reader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize("name", sorted(EXPECTED["runs"].keys() - {"stray_float"}))
def test_a_run_predicts_the_same(name):
    unpack(name)
    expected = EXPECTED["runs"][name]
    idsam.export(name, "model.safetensors")
    for model in (name, idsam.load_model("model.safetensors", allow_code=True)):
        found = idsam.predict(model, idsam.load_config(f"{name}/config.json").data.source)
        assert list(found.class_names) == expected["class_names"]
        assert list(found.names) == expected["names"]
        assert found.probabilities == close_to(np.array(expected["probabilities"]))


def test_a_run_with_a_stray_float_predicts_as_it_was_scored():
    """The first release trained it on one scale, and predicted on another."""
    unpack("stray_float")
    config = idsam.load_config("stray_float/config.json")
    idsam.train(config, "stray_float")
    labels = np.load(config.data.source)["y_test"]
    found = idsam.predict("stray_float", config.data.source).probabilities
    loss = -np.log(found[np.arange(len(labels)), labels]).mean()
    assert loss == close_to(EXPECTED["runs"]["stray_float"]["summary"]["test_loss"])


@pytest.mark.parametrize("name", sorted(EXPECTED["runs"].keys() - MISREAD.keys()))
def test_a_run_resumes_to_the_same_losses(name):
    unpack(name)
    expected = EXPECTED["runs"][name]
    summary = idsam.train(idsam.load_config(f"{name}/config.json"), name)
    assert losses(name) == close_to(expected["losses"])
    for field, value in expected["summary"].items():
        assert getattr(summary, field) == close_to(value), field
    assert summary.num_examples == expected["num_examples"]


@pytest.mark.parametrize("name", MISREAD)
def test_training_on_from_a_misreading_is_refused_with_the_cause(name):
    unpack(name)
    before = Path(name, "config.json").read_bytes()
    with pytest.raises(idsam.InputError, match=MISREAD[name]):
        idsam.train(idsam.load_config(f"{name}/config.json"), name)
    assert Path(name, "config.json").read_bytes() == before


def test_a_checkpoint_that_was_saved_under_brackets_opens():
    """There, the first release left out the step that merges the processes' parts."""
    unpack("stray_float")
    for manifest in Path("stray_float/checkpoints").glob("*/*/manifest.ocdbt"):
        manifest.unlink()
        shutil.rmtree(manifest.with_name("d"))
    workdir = Path("stray_float").rename("run [lr=0.1]")
    idsam.train(idsam.load_config(workdir / "config.json"), workdir)
    assert losses(workdir) == close_to(EXPECTED["runs"]["stray_float"]["losses"])


def test_a_run_has_the_same_measures():
    unpack("unlabelled_test")
    found = dataclasses.asdict(idsam.measure_run("unlabelled_test"))
    expected = EXPECTED["measures"]
    assert {name: found[name] for name in expected} == close_to(expected)


def test_a_sweep_on_misread_data_is_not_carried_on():
    unpack("sweep_twelve_bits")
    with pytest.raises(idsam.InputError, match="other data"):
        idsam.sweep(idsam.load_config("sweep_twelve_bits/base_config.json"), "sweep_twelve_bits")


def test_a_sweep_goes_on_with_the_same_arms_and_losses():
    name = "sweep_finished"
    unpack(name)
    expected = EXPECTED["sweeps"][name]
    idsam.sweep(idsam.load_config(f"{name}/base_config.json"), name, seeds=expected["seeds"])
    assert {run.as_posix() for run in Path(name).glob("*/*/seed=*")} == set(expected["losses"])
    for run, run_losses in expected["losses"].items():
        assert losses(run) == close_to(run_losses), run


def test_a_sweeps_csv_keeps_its_columns_and_values():
    unpack("sweep_finished")
    released = read_csv("sweep_finished/report.csv")
    current = read_csv(idsam.report("sweep_finished").csv)
    assert [row[: len(released[0])] for row in current] == released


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

    config = idsam.load_config("gaussian_mlp")
    config.update_from_flattened_dict(EXPECTED["study"])
    cells = idsam.complexity_study(config, "study")["cells"]
    assert cells[1:] == expected[1:]
    # The cell that is trained again has other random numbers, and the same form.
    assert jax.tree.structure(cells[0]) == jax.tree.structure(expected[0])


def test_a_cached_search_is_a_hit():
    unpack("cache")
    x = np.load("data/stripes.npz")["x_train"]
    dimension = EXPECTED["dimension"]
    assert idsam.intrinsic_dimension(x, cache_dir="cache").value == pytest.approx(dimension)

    # Squared distances halve the dimension, and only the cache can give them.
    [file] = Path("cache").rglob("*.npz")
    stored = dict(np.load(file))
    np.savez(file, **stored | {"distances": stored["distances"] ** 2})
    assert idsam.intrinsic_dimension(x, cache_dir="cache").value == pytest.approx(dimension / 2)
