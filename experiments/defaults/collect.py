"""From the sweeps' directories to one CSV file, with a row per run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

import idsam
from experiments.defaults.arms import arms_of, sweep_folder
from experiments.defaults.settings import SEEDS, SETTINGS
from idsam.models.named_layers import FEATURES
from idsam.studies.sweep.results import read_results

RUNS = Path(__file__).with_name("runs.csv")
_SCORES = ("keep_prob", "validation_accuracy", "validation_loss", "test_accuracy")
_MEASURED = ("rho_0", 0)  # The arm and the seed whose net gives the setting's dimensions.


def collect(workdir: Path) -> pd.DataFrame:
    rows = [
        {"setting": setting.name, "arm": arm, "seed": seed, **run}
        for setting in SETTINGS
        for arm in arms_of(setting)
        for seed in SEEDS
        for run in _finished(sweep_folder(workdir, setting, arm, seed), (arm, seed) == _MEASURED)
    ]
    return pd.DataFrame(rows).round(6)


def _finished(folder: Path, with_dimensions: bool) -> Iterator[dict[str, Any]]:
    if not (folder / "sweep.json").exists():
        return
    results = read_results(folder)
    for run in results.outcomes:
        if run.status == "diverged":
            raise SystemExit(f"The run in {folder} diverged.")
        if run.summary:
            row = {name: getattr(run.summary, name) for name in _SCORES}
            workdir, source = run.arm.workdir(folder, run.seed), results.config["data"]["source"]
            yield row | (_dimensions(workdir, source) if with_dimensions else {})


def _dimensions(workdir: Path, source: str) -> dict[str, float | None]:
    layers = {layer.name: layer.mle for layer in idsam.layer_dimensions(workdir, source)}
    return {"input_dimension": layers["input"], "last_dimension": layers[FEATURES]}
