"""From settings to the model and the trainer that they describe."""

import dataclasses
import math

import flax.linen as nn

from idsam.common.errors import InputError
from idsam.config.settings import Settings
from idsam.data.images.augment import Augmentation
from idsam.models.catalogue import find_model
from idsam.models.pretrained.backbone import Backbone
from idsam.models.pretrained.transfer import Transfer
from idsam.rules.catalogue import RULES
from idsam.rules.protocol import Constant
from idsam.training.devices import plan_placement
from idsam.training.objective import Objective
from idsam.training.optimizer import Optimizer
from idsam.training.step import Trainer

_MAX_STEPS = 2**31 - 1  # The step counter is an int32.


def build_model(
    settings: Settings, num_classes: int, backbone: Backbone | None = None
) -> nn.Module:
    if backbone and settings.model.freeze:
        return Transfer(backbone.trunk(), num_classes)
    if backbone:
        return Transfer(
            backbone.trunk(), num_classes, settings.dropout.position, settings.precision
        )
    model, options = find_model(settings.model.name), settings.model_options
    return model.build(num_classes, **{name: options[name] for name in model.options})


def build_trainer(
    settings: Settings, num_classes: int, num_train: int, backbone: Backbone | None = None
) -> Trainer:
    optimizer, changes = settings.optimizer, dataclasses.asdict(settings.augment)
    del changes["random_resized_crop"]  # That one happens while the pictures are read.
    batch_size = batch_size_for(settings, num_train)
    return Trainer(
        Objective(
            build_model(settings, num_classes, backbone),
            settings.sam.rho,
            _weight_decay(settings, num_train),
            optimizer.label_smoothing,
            settings.sam.adaptive,
        ),
        Optimizer(
            optimizer.name,
            optimizer.learning_rate,
            _total_steps(settings, num_train, batch_size),
            optimizer.schedule,
            optimizer.momentum,
            optimizer.clip_norm,
            optimizer.trunk_factor if _is_fine_tuning(settings) else 1,
        ),
        Augmentation(**changes),
        plan_placement(batch_size, settings.sam.m),
        RULES[settings.rule] if settings.rule else Constant(),
    )


def batch_size_for(settings: Settings, num_train: int) -> int:
    """Unset, it is the power of two nearest the root of the training size, from 32 to 512."""
    if settings.batch_size is None:
        size = min(max(2 ** round(math.log2(num_train) / 2), 32), 512, num_train)
        return size if size <= settings.sam.m else size - size % settings.sam.m
    if num_train < settings.batch_size:
        raise InputError(
            f"There are {num_train} training examples, fewer than "
            f"batch_size={settings.batch_size}. Set "
            f"--config.batch_size={min(num_train, settings.sam.m)} or less."
        )
    return settings.batch_size


def _weight_decay(settings: Settings, num_train: int) -> float:
    """Unset, it is a fixed prior on the weights, which counts for less as the examples grow."""
    given = settings.optimizer.weight_decay
    return 1 / num_train if given is None else given


def _total_steps(settings: Settings, num_train: int, batch_size: int) -> int:
    per_epoch = num_train // batch_size
    epochs = settings.num_epochs or _automatic_epochs(settings, num_train, per_epoch)
    steps = epochs * (2 if settings.scenario == "tenth" else 1) * per_epoch
    if steps > _MAX_STEPS:
        raise InputError(f"num_epochs={epochs} gives {steps:,} steps; the limit is {_MAX_STEPS:,}.")
    return steps


def _automatic_epochs(settings: Settings, num_train: int, per_epoch: int) -> int:
    """Small sets get many epochs and large ones few: the steps grow with the root of the size."""
    steps = (10 if _is_fine_tuning(settings) else 40) * math.sqrt(num_train)
    return max(3, math.ceil(steps / per_epoch))


def _is_fine_tuning(settings: Settings) -> bool:
    return settings.model.pretrained is not None and not settings.model.freeze
