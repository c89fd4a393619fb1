"""The thesis's recipes, and the scales at which they can be run."""

from dataclasses import dataclass, field
from typing import Any

from ml_collections import ConfigDict

import idsam

SCENARIOS = ("tenth", "full")  # The thesis's scenarios 1 and 2.


@dataclass(frozen=True)
class Recipe:
    data: str
    config: str  # A shipped one.
    shown_in: str
    epoch_factor: int = 1

    @property
    def name(self) -> str:
        return self.config + ("_longer" if self.epoch_factor > 1 else "")


RECIPES = (
    Recipe("mnist", "mnist_ensnet", "Table 3"),
    Recipe("cifar10", "cifar10_wrn", "Figure 5"),
    Recipe("cifar10", "cifar10_pyramidnet", "Figure 5"),
    Recipe("cifar100", "cifar100_wrn", "Figure 5"),
    Recipe("cifar100", "cifar100_pyramidnet", "Figure 5"),
    Recipe("svhn", "svhn_wrn", "Figure 6"),
    Recipe("imagenet", "imagenet_resnet152", "Figure 7"),
    # The thesis's text says three times the epochs, and its caption twice.
    Recipe("imagenet", "imagenet_resnet152", "Figure 7", epoch_factor=3),
)


@dataclass(frozen=True)
class Scale:
    epochs: int | None = None  # None keeps each recipe's.
    by_model: dict[str, dict[str, Any]] = field(default_factory=dict)  # Config fields.


# A short run needs more steps than the recipes' batches would give it.
_RESNET_50 = {"model.depth": 50, "batch_size": 256, "optimizer.learning_rate": 0.1}
_SMALL_PYRAMID = {"model.bottleneck": False, "batch_size": 32}
SCALES = {
    "full": Scale(),
    "medium": Scale(
        epochs=50,
        by_model={
            "ensnet": {"model.scale": 1 / 4},
            "wrn": {"model.depth": 16, "model.width": 4},
            "pyramidnet": {"model.depth": 110, "model.alpha": 48, "model.bottleneck": False},
            "resnet": _RESNET_50,
        },
    ),
    "small": Scale(
        epochs=10,
        by_model={
            "ensnet": {"model.scale": 1 / 16, "model.dense_units": 128},
            "wrn": {"model.depth": 16, "model.width": 2, "batch_size": 32},
            "pyramidnet": {"model.depth": 20, "model.alpha": 48, **_SMALL_PYRAMID},
            "resnet": _RESNET_50,
        },
    ),
    "smallest": Scale(
        epochs=1,
        by_model={
            "ensnet": {"model.scale": 1 / 32, "model.dense_units": 64},
            "wrn": {"model.depth": 10, "model.width": 1, "batch_size": 32},
            "pyramidnet": {"model.depth": 8, "model.alpha": 12, **_SMALL_PYRAMID},
            "resnet": _RESNET_50,
        },
    ),
}


def config_for(recipe: Recipe, scale: Scale, source: str | None) -> ConfigDict:
    """`source` takes the place of the recipe's TFDS set."""
    config = idsam.load_config(recipe.config)
    config.update_from_flattened_dict(scale.by_model.get(config.model.name, {}))
    config.num_epochs = (scale.epochs or config.num_epochs) * recipe.epoch_factor
    config.eval.times = min(config.eval.times, config.num_epochs)
    config.data.source = source or config.data.source
    # The thesis trains on the whole training split, as it is given.
    config.data.update(validation_fraction=0.0, split_by="rows")
    return config
