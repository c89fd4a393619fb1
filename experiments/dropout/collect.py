"""From the sweeps' directories to one CSV file, with a row per run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from experiments.dropout.arms import FAMILIES, sweep_folder
from experiments.dropout.settings import SEEDS, SETTINGS, Setting
from idsam.studies.sweep.arms import BASELINE
from idsam.studies.sweep.results import read_results

RUNS = Path(__file__).with_name("runs.csv")
_SCORES = ("keep_prob", "validation_accuracy", "validation_loss", "test_accuracy")


def collect(workdir: Path) -> pd.DataFrame:
    rows = [
        {"setting": setting.name, "family": family, "seed": seed, **run}
        for setting in SETTINGS
        for family in FAMILIES
        for seed in SEEDS
        for run in _runs(workdir, setting, family, seed)
    ]
    return pd.DataFrame(rows).round(6)


def _runs(workdir: Path, setting: Setting, family: str, seed: int) -> Iterator[dict[str, Any]]:
    folder = sweep_folder(workdir, setting, family, seed)
    if not (folder / "sweep.json").exists():
        return
    for run in read_results(folder).outcomes:
        if run.summary is None:
            raise SystemExit(f"A run in {folder} is {run.status}.")
        row = {name: getattr(run.summary, name) for name in _SCORES}
        row["is_baseline"] = family == "grid" and BASELINE in run.arm.roles
        on_the_way = [line for line in run.history if "validation_accuracy" in line]
        for name, line in zip(("quarter", "half"), on_the_way[:-1], strict=False):
            row[f"{name}_accuracy"] = line["validation_accuracy"]
            row[f"{name}_loss"] = line["validation_loss"]
        yield row
