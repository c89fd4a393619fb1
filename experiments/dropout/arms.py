"""Each setting's config, and the sweeps that train its arms."""

import functools
import logging
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import idsam
from experiments.dropout.concrete import ConcreteMLP
from experiments.dropout.data import MAX_TEST_EXAMPLES, data_fields, full_size_p_prime
from experiments.dropout.settings import GRID, SEEDS, SMOOTHING, Setting
from idsam.config.fields import with_fields
from idsam.config.loading import settings_of
from idsam.models.catalogue import MODELS, Shipped
from idsam.rules.constants import FOR_DENSE_NETS
from idsam.runs.run_data import load_run_data

log = logging.getLogger(__name__)

FAMILIES = ("grid", "thesis", "concrete", "auto")


def config_for(setting: Setting, public: Path, workdir: Path) -> ConfigDict:
    fields = data_fields(setting, public, workdir / "data") | {
        "data.train_size": setting.train_size,
        "data.validation_fraction": 0.2,
        "data.split_by": "rows",  # As in the runs that runs.csv records, like the next.
        "data.mark_missing": False,
        "optimizer.label_smoothing": SMOOTHING if setting.smoothed else 0.0,
        "eval.max_examples": MAX_TEST_EXAMPLES,
        "dropout.keep_prob": None,
        "dropout.rule": "thesis",
    }
    fields |= {f"auto.{name}": value for name, value in FOR_DENSE_NETS.items()}
    if setting.model == "mlp":
        # Four scores on the way let successive halving be replayed on the grid's runs.
        fields |= {"model.hidden": (setting.width,) * 2, "sam.rho": 0.05, "eval.times": 4}
        return with_fields(idsam.load_config("table"), fields)
    fields |= {"num_epochs": 45, "batch_size": 32, "sam.rho": 0.0, "eval.times": 1}
    if setting.augmented:
        fields |= {"augment.flip": True, "augment.crop_padding": 1}
    if setting.model == "wrn":
        return with_fields(idsam.load_config("quickstart"), fields)
    return with_fields(idsam.load_config("mnist_ensnet_small"), fields | {"model.dense_units": 64})


def train_family(setting: Setting, family: str, public: Path, workdir: Path) -> None:
    """One sweep per seed, since the seed draws the splits too."""
    if family == "concrete" and setting.model != "mlp":
        return
    config = config_for(setting, public, workdir)
    vary = _arms(setting, family, config, public)
    for seed in SEEDS:
        seeded = with_fields(config, {"seed": seed, "data.split_seed": seed})
        try:
            idsam.sweep(seeded, sweep_folder(workdir, setting, family, seed), seeds=1, vary=vary)
        except idsam.InputError as error:
            if family != "thesis" or "is left out" not in str(error):
                raise
            log.info("%s: %s", setting.name, error)


def sweep_folder(workdir: Path, setting: Setting, family: str, seed: int) -> Path:
    return workdir / setting.name / f"{family}-{seed}"


def _arms(setting: Setting, family: str, config: ConfigDict, public: Path) -> dict[str, list[Any]]:
    if family == "grid":
        baseline = round(1 - config.dropout.baseline_drop_rate, 6)
        return {"dropout.keep_prob": [baseline, *GRID]}
    if family == "thesis" and setting.model != "mlp":
        return {"dropout.keep_prob": [full_size_p_prime(public, setting.data)]}
    if family == "concrete":
        num_train = len(load_run_data(settings_of(config)).train)
        module = functools.partial(ConcreteMLP, num_train=num_train)
        MODELS["concrete"] = Shipped(module, ("hidden",), needs_pictures=False)
        fields = {"model.name": "concrete", "optimizer.weight_decay": 0.0, "dropout.keep_prob": 1.0}
        return {name: [value] for name, value in fields.items()}
    return {"dropout.rule": [family]}
