"""Writes v1/, what the first release stores, and v1.json, what that release makes of it.

It needs that release's private modules, so run it from this folder against a checkout of it:

    PYTHONPATH=CHECKOUT_OF_a372f3d python make_v1.py
"""

import contextlib
import dataclasses
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from idsam.training.config import with_fields
from making import losses, unrepeatable

import idsam
from tests.helpers import TINY, stripes, write_folder

HERE = Path(__file__).resolve().parent
WRN = {"model.name": "wrn", "model.depth": 10, "model.width": 1, "sam.m": 8}
ENSNET = {
    "model.name": "ensnet",
    "model.scale": 1 / 64,
    "model.dense_units": 4,
    "optimizer.name": "adam",
    "optimizer.learning_rate": 0.01,
    "sam.rho": 0.0,
    "sam.m": 8,
}
FROM_THE_DATA = {"dropout.keep_prob": None}

# Each run's fields, and the step after which it is stopped.
RUNS = {
    "wrn_interrupted": (WRN, 3),
    "ensnet_interrupted": (ENSNET, 3),
    "ensnet_finished": (ENSNET, None),
    # Later releases read the data of these in another way.
    "split_folders": ({"data.source": "data/split_folders"}, 3),
    "twelve_bits": ({"data.source": "data/twelve_bits", **FROM_THE_DATA}, 3),
    "stray_float": ({"data.source": "data/stray_float.npz", "augment.autoaugment": "cifar10"}, 3),
    "unlabelled_test": ({"data.source": "data/unlabelled_test.npz"}, 3),
}
SWEEPS = {
    "sweep_finished": ({"id.value": 1.0, "num_epochs": 1, **FROM_THE_DATA}, None),
    "sweep_twelve_bits": ({"data.source": "data/twelve_bits", "num_epochs": 1, **FROM_THE_DATA}, 3),
}
STUDY = {
    "data.source": "data/stripes.npz",
    "num_seeds": 2,
    "widths": (4,),
    "sizes": (8, 24),
    "steps": 20,
    "batch_size": 8,
    "control_epochs": 0,
}


def write_data():
    Path("data").mkdir()
    (x, y), (x_test, y_test) = stripes(24, seed=0), stripes(8, seed=1)
    arrays = {"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test}
    np.savez_compressed("data/stripes.npz", **arrays)
    unlabelled = np.where(np.arange(8) < 5, y_test, -1)
    np.savez_compressed("data/unlabelled_test.npz", **arrays | {"y_test": unlabelled})

    floats = {"x_train": x / np.float32(255), "x_test": x_test / np.float32(255)}
    floats["x_train"][0, 0, 0, 0] = 1.01
    np.savez_compressed("data/stray_float.npz", **arrays | floats)

    names = np.array(["flat", "upright"])
    write_folder(Path("data/split_folders/training_set"), x, names[y])
    write_folder(Path("data/split_folders/test_set"), x_test, names[y_test])

    # Mixtures of a few patterns, whose dimension is low enough for p' to be a probability.
    rng = np.random.default_rng(2)
    weights, patterns = rng.uniform(size=(30, 4)), rng.uniform(size=(4, 16, 16))
    mixtures = np.tensordot(weights, patterns, axes=1)
    levels = np.rint(4095 * mixtures / mixtures.max()).astype(np.uint16)
    write_folder(Path("data/twelve_bits"), levels, names[weights[:, :2].argmax(axis=1)])


def config_of(fields):
    return with_fields(idsam.default_config(), TINY | {"data.source": "data/stripes.npz"} | fields)


def store():
    write_data()
    for name, (fields, stop_after) in RUNS.items():
        with unrepeatable(stop_after):
            idsam.train(config_of(fields), name)
    for name, (fields, stop_after) in SWEEPS.items():
        with unrepeatable(stop_after):
            idsam.sweep(config_of(fields), name, seeds=1)
    idsam.report("sweep_finished")
    idsam.complexity_study(with_fields(idsam.load_config("gaussian_mlp"), STUDY), "study")
    idsam.intrinsic_dimension(np.load("data/stripes.npz")["x_train"], cache_dir="cache")
    # These are large, and nothing reads them.
    for folder in (Path("sweep_finished"), Path("study")):
        shutil.rmtree(folder / "figures")
        (folder / "report.html").unlink()
    for note in Path().rglob("commit_success.txt"):  # Orbax notes the absolute path in these.
        note.write_text(note.read_text().replace(f"{Path.cwd()}/", ""))


def carry_on_run(name):
    config = idsam.load_config(f"{name}/config.json")
    predicted = idsam.predict(name, config.data.source)
    summary = idsam.train(config, name)
    return {
        "names": predicted.names,
        "class_names": predicted.class_names,
        "probabilities": predicted.probabilities.astype(float).round(6).tolist(),
        "losses": losses(name),
        "summary": {
            field: getattr(summary, field)
            for field in ("intrinsic_dimension", "keep_prob", "steps", "test_loss")
        },
        "num_examples": summary.num_examples,
    }


def carry_on_sweep(name, seeds):
    idsam.sweep(idsam.load_config(f"{name}/base_config.json"), name, seeds=seeds)
    runs = sorted(Path(name).glob("*/*/seed=*"))
    return {"seeds": seeds, "losses": {run.as_posix(): losses(run) for run in runs}}


def carry_on():
    x = np.load("data/stripes.npz")["x_train"]
    return {
        "measures": dataclasses.asdict(idsam.measure_run("unlabelled_test")),
        "runs": {name: carry_on_run(name) for name in RUNS},
        "sweeps": {
            "sweep_finished": carry_on_sweep("sweep_finished", seeds=2),
            "sweep_twelve_bits": carry_on_sweep("sweep_twelve_bits", seeds=1),
        },
        "study": STUDY,
        "dimension": idsam.intrinsic_dimension(x).value,
    }


if __name__ == "__main__":
    shutil.rmtree(HERE / "v1", ignore_errors=True)
    (HERE / "v1").mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IDSAM_CACHE_DIR"] = f"{scratch}/cache"
        with contextlib.chdir(HERE / "v1"):
            store()
        with contextlib.chdir(shutil.copytree(HERE / "v1", f"{scratch}/v1")):
            (HERE / "v1.json").write_text(json.dumps(carry_on(), indent=1) + "\n")
