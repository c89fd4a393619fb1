"""Each setting's data and config."""

from pathlib import Path

from ml_collections import ConfigDict

import idsam
from experiments.defaults.settings import IMAGES, Setting
from experiments.dropout.data import images_path, write_halved
from idsam.config.fields import with_fields

_VALIDATION_SIZE = 1000


def config_for(setting: Setting, public: Path, made: Path) -> ConfigDict:
    """The pictures that it needs are written to `made`."""
    source, rows = made / f"{setting.name}.npz", IMAGES[setting.half]
    if not source.exists():
        write_halved(images_path(public, setting.data), source, *rows, noisy=setting.noisy)
    fields = {
        "data.source": source,
        "data.train_size": setting.train_size,
        "data.validation_fraction": _VALIDATION_SIZE / len(rows[0]),
        "num_epochs": setting.epochs,
        "batch_size": 32,
        "eval.times": 1,
    }
    if setting.augmented:
        fields |= {"augment.flip": setting.data != "mnist", "augment.crop_padding": 1}
    if setting.model == "wrn":
        return with_fields(idsam.load_config("quickstart"), fields)
    return with_fields(idsam.load_config("mnist_ensnet_small"), fields | {"model.dense_units": 64})
