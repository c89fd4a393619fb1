"""Writes v3/, what the third release stores, and v3.json, what that release makes of it.

It needs that release's private modules, so run it from this folder against a checkout of it:

    PYTHONPATH=CHECKOUT_OF_68636eb python make_v3.py
"""

import contextlib
import itertools
import json
import os
import shutil
import signal
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd

import idsam
from idsam.config.fields import with_fields
from idsam.runs import run
from idsam.training import loop
from tests.helpers import stripes

HERE = Path(__file__).resolve().parent

QUICK = {"log_every_steps": 1, "eval.times": 2, "batch_size": 8}
TABLE = QUICK | {"data.source": "data/visits.csv", "data.labels": "outcome", "model.hidden": (8,)}
TABLE |= {"num_epochs": 2, "data.groups": "patient_id"}
PICTURES = QUICK | {"data.source": "data/stripes.npz", "model.name": "tests.helpers:TinyNet"}
PICTURES |= {"num_epochs": 2, "sam.m": 4}
SHORT = TABLE | {"num_epochs": 1}

# Each run's config, its overrides, and the step after which it is stopped.
RUNS = {
    "table_finished": ("table", TABLE, None),
    "table_interrupted": ("table", TABLE, 1),  # Before the rule has seen its held-out rows.
    "pictures_interrupted": ("custom", PICTURES, 4),  # With a rho that grows.
}
# Each sweep's overrides of `table`, and its arms. Those of the first share a rho that grows.
SWEEPS = {
    "dropout_sweep": (TABLE | {"sam.rho": None, "num_epochs": 4}, {"dropout.keep_prob": [1, 0.3]}),
    "split_sweep": (SHORT, {"data.split_seed": [0, 2]}),
}
STUDY = {"num_seeds": 2, "widths": (4,), "sizes": (8, 24), "surface_sizes": (8,), "steps": 20}
STUDY |= {"control_epochs": 0, "batch_size": 8, "data.test_size": 100}


def write_data():
    Path("data").mkdir()
    images, labels = stripes(40, side=6)
    np.savez_compressed("data/stripes.npz", x=images, y=labels)
    rng = np.random.default_rng(0)
    patients = rng.permutation(np.arange(72) // 3)
    outcomes = patients % 2
    columns = {
        "patient_id": [f"P{number:02}" for number in patients],
        "pulse": rng.normal(70 + 12 * outcomes, 8).round(1),
        "weight": np.where(rng.random(72) < 0.15, np.nan, rng.normal(75, 9, 72).round(1)),
        "ward": rng.choice(["east", "west", "north"], 72),
        "outcome": np.array(["well", "ill"])[outcomes],
    }
    pd.DataFrame(columns).to_csv("data/visits.csv", index=False)


@contextlib.contextmanager
def unrepeatable(stop_after):
    """Runs start from shrunken weights, so one that ignored its checkpoint would be found out."""
    real_init, real_dispatch, steps = run.init_state, loop.dispatch, itertools.count(1)

    def init(*arguments):
        state = real_init(*arguments)
        params = jax.tree.map(lambda leaf: 0.7 * leaf, state.variables["params"])
        return state._replace(variables={**state.variables, "params": params})

    def dispatch(*arguments):
        if next(steps) == stop_after:
            signal.raise_signal(signal.SIGTERM)
        return real_dispatch(*arguments)

    with (
        mock.patch.object(run, "init_state", init),
        mock.patch.object(loop, "dispatch", dispatch),
        contextlib.suppress(KeyboardInterrupt),
    ):
        yield


def config_of(name, fields):
    return with_fields(idsam.load_config(name), fields)


def losses(workdir):
    lines = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if "loss" in line]


def store():
    write_data()
    for name, (config, fields, stop_after) in RUNS.items():
        with unrepeatable(stop_after):
            idsam.train(config_of(config, fields), name)
    idsam.export("table_finished", "table_finished.safetensors")
    for name, stop_after in (("dropout_sweep", 3), ("split_sweep", None)):
        fields, vary = SWEEPS[name]
        with unrepeatable(stop_after):
            idsam.sweep(config_of("table", fields), name, seeds=1, vary=vary)
    idsam.complexity_study(config_of("gaussian_mlp", STUDY), "study")


def carry_on_run(name, config, fields):
    found = idsam.predict(name, fields["data.source"])
    summary = idsam.train(config_of(config, fields), name)
    scores = ("keep_prob", "steps", "train_loss", "test_loss")
    return {
        "config": config,
        "fields": fields,
        "predictions": {
            "names": found.names,
            "class_names": found.class_names,
            "probabilities": found.probabilities.astype(float).round(6).tolist(),
        },
        "losses": losses(name),
        "summary": {field: getattr(summary, field) for field in scores},
        "num_examples": summary.num_examples,
    }


def carry_on_sweep(name, fields, vary):
    idsam.sweep(config_of("table", fields), name, seeds=2, vary=vary)
    by_run = {each.as_posix(): losses(each) for each in sorted(Path(name).glob("*/*/seed=*"))}
    return {"config": "table", "fields": fields, "vary": vary, "losses": by_run}


def carry_on():
    return {
        "runs": {name: carry_on_run(name, *each[:2]) for name, each in RUNS.items()},
        "sweeps": {name: carry_on_sweep(name, *each) for name, each in SWEEPS.items()},
        "study": STUDY,
    }


def tidy(folder):
    """Nothing reads these, and they are large or name this machine."""
    for unread in (*folder.rglob("tensorboard"), *folder.rglob("figures")):
        shutil.rmtree(unread)
    for finished in folder.glob("split_sweep/*/*/seed=*"):
        shutil.rmtree(finished / "checkpoints")
    (folder / "study/report.html").unlink()
    for note in folder.rglob("commit_success.txt"):
        note.write_text(note.read_text().replace(str(folder), "/stored"))


if __name__ == "__main__":
    shutil.rmtree(HERE / "v3", ignore_errors=True)
    (HERE / "v3").mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IDSAM_CACHE_DIR"] = f"{scratch}/cache"
        with contextlib.chdir(HERE / "v3"):
            store()
        with contextlib.chdir(shutil.copytree(HERE / "v3", f"{scratch}/v3")):
            (HERE / "v3.json").write_text(json.dumps(carry_on()) + "\n")
    tidy(HERE / "v3")
