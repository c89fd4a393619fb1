"""Each setting's data and config."""

from pathlib import Path

from ml_collections import ConfigDict

import idsam
from experiments.defaults.settings import IMAGES, AnySetting, Setting
from experiments.dropout import arms as small
from experiments.dropout.data import images_path, write_halved
from idsam.config.fields import with_fields

_VALIDATION_SIZE = 1000


def config_for(setting: AnySetting, public: Path, workdir: Path) -> ConfigDict:
    """With the default rules for dropout and rho. The files that it needs go in `workdir`."""
    rules = {"dropout.rule": "auto", "sam.rho": None, "eval.times": 1}
    if isinstance(setting, Setting):
        return with_fields(_of_pictures(setting, public, workdir), rules)
    return with_fields(small.config_for(setting, public, workdir), rules)


def _of_pictures(setting: Setting, public: Path, workdir: Path) -> ConfigDict:
    source, rows = workdir / "data" / f"{setting.name}.npz", IMAGES[setting.half]
    if not source.exists():
        write_halved(images_path(public, setting.data), source, *rows, noisy=setting.noisy)
    fields = {
        "data.source": source,
        "data.train_size": setting.train_size,
        "data.validation_fraction": _VALIDATION_SIZE / len(rows[0]),
        "num_epochs": setting.epochs,
        "batch_size": 32,
    }
    if setting.augmented:
        fields |= {"augment.flip": setting.data != "mnist", "augment.crop_padding": 1}
    if setting.model == "wrn":
        return with_fields(idsam.load_config("quickstart"), fields)
    return with_fields(idsam.load_config("mnist_ensnet_small"), fields | {"model.dense_units": 64})
