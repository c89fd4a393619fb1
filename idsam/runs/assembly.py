"""From a config to the model and the trainer that it describes."""

import pkgutil

import flax.linen as nn
from ml_collections import ConfigDict

from idsam import models
from idsam.common.errors import InputError
from idsam.data.images.augment import Augmentation
from idsam.training.devices import plan_placement
from idsam.training.objective import Objective
from idsam.training.optimizer import Optimizer
from idsam.training.step import Trainer

# Each model, and the fields of `config.model` that it takes.
_MODELS: dict[str, tuple[type[nn.Module], tuple[str, ...]]] = {
    "wrn": (models.WideResNet, ("depth", "width", "shortcut")),
    "pyramidnet": (models.PyramidNet, ("depth", "alpha", "bottleneck", "shake_drop")),
    "resnet": (models.ResNet, ("depth",)),
    "ensnet": (models.EnsNet, ("scale", "dense_units")),
}


def build_model(config: ConfigDict, num_classes: int) -> nn.Module:
    name = config.model.name
    if name not in _MODELS:
        return _own_model(name, num_classes)
    module, fields = _MODELS[name]
    options = {field: config.model[field] for field in fields}
    if name != "ensnet":
        options["dropout_position"] = config.dropout.position
    return module(num_classes=num_classes, dtype=config.precision, **options)


def build_trainer(config: ConfigDict, num_classes: int, num_train: int) -> Trainer:
    epochs = config.num_epochs * (2 if config.scenario == "tenth" else 1)
    settings, changes = config.optimizer, config.augment.to_dict()
    del changes["random_resized_crop"]  # That one happens while the pictures are read.
    return Trainer(
        Objective(
            build_model(config, num_classes),
            config.sam.rho,
            settings.weight_decay,
            settings.label_smoothing,
        ),
        Optimizer(
            settings.name,
            settings.learning_rate,
            epochs * (num_train // config.batch_size),
            settings.schedule,
            settings.momentum,
            settings.clip_norm,
        ),
        Augmentation(**changes),
        plan_placement(config.batch_size, config.sam.m),
    )


def _own_model(name: str, num_classes: int) -> nn.Module:
    if ":" not in name:
        raise InputError(
            f"model.name is {name!r}; choose one of: {', '.join(_MODELS)}, or name your own Flax "
            "module as package.module:Class."
        )
    try:
        factory = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"model.name {name!r} cannot be imported ({error}). Install it or add its folder to "
            "PYTHONPATH."
        ) from error
    return factory(num_classes=num_classes)
