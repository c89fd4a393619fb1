"""The models that `model.name` can name, and a user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn

from idsam.common.errors import InputError
from idsam.common.importing import import_named
from idsam.models import MLP, EnsNet, PyramidNet, ResNet, WideResNet
from idsam.models.own import Own
from idsam.models.protocol import Model


@dataclass(frozen=True)
class Shipped(Model):
    module: Callable[..., nn.Module]
    keywords: tuple[str, ...] = ()
    needs_pictures: bool = True

    def build(self, num_classes: int, **keywords: Any) -> nn.Module:
        return self.module(num_classes=num_classes, **keywords)

    def check(self, module: nn.Module, example_shape: tuple[int, ...], num_classes: int) -> None:
        if self.needs_pictures and len(example_shape) != 3:
            raise InputError(
                f"{type(module).__name__} needs images, and the data is a table. Use "
                "--config=table, or save images as (n, height, width) or "
                "(n, height, width, channels)."
            )


_RESIDUAL = ("depth", "dtype", "dropout_position")
MODELS: dict[str, Model] = {
    "wrn": Shipped(WideResNet, (*_RESIDUAL, "width", "shortcut")),
    "pyramidnet": Shipped(PyramidNet, (*_RESIDUAL, "alpha", "bottleneck", "shake_drop")),
    "resnet": Shipped(ResNet, _RESIDUAL),
    "ensnet": Shipped(EnsNet, ("scale", "dense_units", "dtype")),
    "mlp": Shipped(MLP, ("hidden", "dtype"), needs_pictures=False),
}


def find_model(name: str) -> Model:
    return MODELS.get(name) or Own(name, import_named("model.name", name, MODELS))
