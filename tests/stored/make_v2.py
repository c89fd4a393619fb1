"""Writes v2/, what the second release stores, and v2.json, what that release makes of it.

It needs that release's private modules, so run it from this folder against a checkout of it:

    PYTHONPATH=CHECKOUT_OF_afe7d14 python make_v2.py
"""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from idsam.runs.fields import with_fields
from making import losses, unrepeatable

import idsam
from tests.helpers import TINY, stripes, write_folder
from tests.published import write_resnet

HERE = Path(__file__).resolve().parent
PLACE = "/stored"  # Stands for the folder that holds the runs, where a record has a full path.

PICTURES = TINY | {"data.source": "data/photos", "augment.flip": True, "augment.crop_padding": 1}
PICTURES |= {"optimizer.label_smoothing": 0.1, "data.validation_fraction": 0.2}
QUICK = {"log_every_steps": 1, "eval.times": 2, "batch_size": 8}
TABLE = QUICK | {"data.source": "data/plants.csv", "data.labels": "kind", "model.hidden": (8,)}
TABLE |= {"num_epochs": 3}
SEARCH = TABLE | {"dropout.rule": "search", "num_epochs": 1}
FROZEN = QUICK | {"data.source": "data/photos", "model.pretrained": "data/tiny", "num_epochs": 2}
TUNED = FROZEN | {"model.freeze": False, "dropout.keep_prob": 0.8}

# Each run's config, its overrides, and the step after which it is stopped.
RUNS = {
    "pictures_finished": ("custom", PICTURES, None),
    "pictures_interrupted": ("custom", PICTURES, 3),
    "auto_finished": ("table", TABLE, None),
    "auto_interrupted": ("table", TABLE, 2),  # Before the rule has seen its held-out rows.
    "search_finished": ("table", SEARCH, None),
    "search_interrupted": ("table", SEARCH, 9),  # In the second trial.
    "frozen_finished": ("pretrained", FROZEN, None),
    "frozen_interrupted": ("pretrained", FROZEN, 3),
    "tuned_interrupted": ("pretrained", TUNED, 3),
}
EXPORTS = ("pictures_finished", "auto_finished", "frozen_finished")
SWEEP = {"config": "table", "fields": TABLE | {"num_epochs": 1}, "vary": {"sam.rho": [0, 0.05]}}


def write_data():
    images, labels = stripes(40)
    write_folder(Path("data/photos"), images, np.array(["flat", "upright"])[labels])
    write_resnet("data/tiny")
    rng, kinds = np.random.default_rng(0), np.arange(72) % 3
    columns = {
        "sample_id": [f"S{number:03}" for number in rng.permutation(72)],
        "height": rng.normal(50 + 10 * kinds, 8).round(1),
        "leaves": rng.poisson(6 + 3 * kinds),
        "weight": np.where(rng.random(72) < 0.15, np.nan, rng.lognormal(kinds / 2, 0.4).round(2)),
        "soil": rng.choice(["clay", "sand", "peat", ""], 72),
        "kind": np.array(["fern", "moss", "reed"])[kinds],
    }
    pd.DataFrame(columns).to_csv("data/plants.csv", index=False)


def config_of(name, fields):
    return with_fields(idsam.load_config(name), fields)


def store():
    write_data()
    for name, (config, fields, stop_after) in RUNS.items():
        with unrepeatable(stop_after):
            idsam.train(config_of(config, fields), name)
    for name in EXPORTS:
        idsam.export(name, f"{name}.safetensors")
    with unrepeatable(stop_after=9):  # In the second run.
        idsam.sweep(config_of("table", SWEEP["fields"]), "sweep", seeds=1, vary=SWEEP["vary"])


def predictions(model, source):
    found = idsam.predict(model, source)
    return {
        "names": found.names,
        "class_names": found.class_names,
        "probabilities": found.probabilities.astype(float).round(6).tolist(),
    }


def carry_on_run(name, config, fields):
    has_weights = Path(name, "checkpoints").exists()
    before = predictions(name, fields["data.source"]) if has_weights else None
    summary = idsam.train(config_of(config, fields), name)
    scores = ("keep_prob", "steps", "train_loss", "validation_loss", "test_loss")
    return {
        "config": config,
        "fields": fields,
        "predictions": before,
        "losses": losses(name),
        "summary": {field: getattr(summary, field) for field in scores},
        "num_examples": summary.num_examples,
    }


def carry_on():
    idsam.sweep(config_of("table", SWEEP["fields"]), "sweep", seeds=2, vary=SWEEP["vary"])
    sweep_runs = sorted(Path("sweep").glob("*/*/seed=*"))
    return {
        "runs": {name: carry_on_run(name, *run[:2]) for name, run in RUNS.items()},
        "sweep": SWEEP | {"losses": {run.as_posix(): losses(run) for run in sweep_runs}},
    }


def hide_the_path(folder):
    for pattern in ("config.json", "run/metadata", "commit_success.txt"):
        for file in folder.rglob(pattern):
            file.write_text(file.read_text().replace(str(folder), PLACE))


if __name__ == "__main__":
    shutil.rmtree(HERE / "v2", ignore_errors=True)
    (HERE / "v2").mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["IDSAM_CACHE_DIR"] = f"{scratch}/cache"
        with contextlib.chdir(HERE / "v2"):
            store()
        with contextlib.chdir(shutil.copytree(HERE / "v2", f"{scratch}/v2")):
            (HERE / "v2.json").write_text(json.dumps(carry_on()) + "\n")
    hide_the_path(HERE / "v2")
