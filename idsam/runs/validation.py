"""Checks of a config that need no data."""

import math
from collections.abc import Callable

from ml_collections import ConfigDict

from idsam.common.errors import InputError, check_choice
from idsam.common.sizes import memory_budget_bytes
from idsam.data.images.policies import POLICIES
from idsam.dimension.estimators import check_method
from idsam.models.dropout import POSITIONS
from idsam.runs.assembly import build_model
from idsam.runs.config import default_config, flatten
from idsam.training.devices import group_size
from idsam.training.optimizer import OPTIMIZERS, SCHEDULES

SCENARIOS = ("full", "tenth")

_CHOICES = {
    "scenario": SCENARIOS,
    "precision": ("float32", "bfloat16"),
    "augment.autoaugment": ("none", *POLICIES),
    "optimizer.name": OPTIMIZERS,
    "optimizer.schedule": SCHEDULES,
    "id.scope": ("train", "subset"),
    "dropout.p_prime_is": ("keep", "drop"),
    "dropout.position": POSITIONS,
}
_RANGES: list[tuple[str, Callable[[float], bool], str]] = [
    (
        "finite and above 0",
        lambda value: 0 < value < math.inf,
        "num_epochs max_steps batch_size log_every_steps data.train_size model.width model.scale "
        "model.dense_units optimizer.learning_rate sam.m id.value id.max_samples id.repeats "
        "eval.times eval.batch_size eval.max_examples eval.train_examples checkpoint.every_steps",
    ),
    (
        "finite and at least 0",
        lambda value: 0 <= value < math.inf,
        "augment.rotation augment.shear augment.crop_padding augment.cutout model.alpha sam.rho "
        "optimizer.weight_decay optimizer.clip_norm checkpoint.every_seconds",
    ),
    ("above 0 and at most 1", lambda value: 0 < value <= 1, "dropout.keep_prob data.fraction"),
    ("above 0 and below 1", lambda value: 0 < value < 1, "data.test_fraction"),
    (
        "at least 0 and below 1",
        lambda value: 0 <= value < 1,
        "data.validation_fraction augment.zoom augment.shift optimizer.momentum "
        "optimizer.label_smoothing dropout.baseline_drop_rate",
    ),
    ("from 0 to 2**32 - 1", lambda value: 0 <= value < 2**32, "seed data.split_seed"),
]


def validate(config: ConfigDict) -> None:
    for name, default in flatten(default_config()):
        if default is not None and config[name] is None:
            raise InputError(f"{name} cannot be unset; its default is {default!r}.")
    for name, choices in _CHOICES.items():
        check_choice(name, config[name], choices)
    for wanted, holds, names in _RANGES:
        for name in names.split():
            if config[name] is not None and not holds(config[name]):
                raise InputError(f"{name} is {config[name]}; it must be {wanted}.")
    check_method(config.id.method, config.id.k)
    memory_budget_bytes(config.id.memory_budget)
    memory_budget_bytes(config.data.device_memory)
    group_size(config.batch_size, config.sam.m)
    build_model(config, num_classes=2)
    if not config.data.source:
        raise InputError("No data is named. Set --config.data.source to a path or a TFDS name.")
