"""Whether the model, the optimiser and the dropout settings suit each other and the data."""

import logging

from idsam.common.errors import InputError
from idsam.config.defaults import Overrides
from idsam.config.fields import flatten
from idsam.config.loading import with_overrides
from idsam.config.settings import NO_RULE, Settings
from idsam.models.variables import variable_shapes
from idsam.runs import assembly
from idsam.runs.run_data import RunData
from idsam.training.optimizers import OPTIMIZERS, check_optimizer

log = logging.getLogger(__name__)


def fitted_settings(settings: Settings, overrides: Overrides, data: RunData) -> Settings:
    """A new run's. Under a model that the keep probability does not act on, there is no rule."""
    check_trainable(settings, data)
    if has_dropout(settings, data) or settings.dropout.keep_prob == 1 or settings.rule == NO_RULE:
        return settings
    for field in ("dropout.keep_prob", "dropout.rule"):
        if field in overrides.fields and flatten(settings)[field] is not None:
            raise without_dropout(settings, field)
    log.info("The model never reads keep_prob, so it trains without a dropout rule")
    return with_overrides(settings, {"dropout.rule": NO_RULE, "dropout.keep_prob": None})


def has_dropout(settings: Settings, data: RunData) -> bool:
    module = assembly.build_module(settings, data.model, len(data.class_names))
    return data.model.has_dropout(module, data.example_shape)


def without_dropout(settings: Settings, field: str) -> InputError:
    return InputError(
        f"{field} would have no effect, since the model {settings.model.name} never reads "
        "keep_prob. In a model of your own, pass keep_prob to idsam.models.Dropout; Flax's Dropout "
        "has a fixed rate. To train the model as it is, set dropout.rule=none and no "
        "dropout.keep_prob."
    )


def check_trainable(settings: Settings, data: RunData) -> None:
    """Refuse a model, a batch size or an optimiser that does not suit the prepared examples."""
    num_classes = len(data.class_names)
    module = assembly.build_module(settings, data.model, num_classes)
    data.model.check(module, data.example_shape, num_classes)
    total_steps = assembly.total_steps_for(settings, data.model, len(data.train))
    optimizer = assembly.build_optimizer(settings, module, total_steps)
    if settings.optimizer.name not in OPTIMIZERS:
        params = variable_shapes(module, data.example_shape)["params"]
        check_optimizer(settings.optimizer.name, optimizer, params)
