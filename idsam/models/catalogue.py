"""The models that `model.name` can name, and a user's own."""

import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idsam.common.errors import InputError
from idsam.models import MLP, EnsNet, PyramidNet, ResNet, WideResNet
from idsam.models.protocol import Model
from idsam.models.variables import init_variables

_CONTRACT = "See 'Your own model' in docs/library.md."


@dataclass(frozen=True)
class Shipped(Model):
    module: Callable[..., nn.Module]
    options: tuple[str, ...] = ()
    needs_pictures: bool = True

    def build(self, num_classes: int, **options: Any) -> nn.Module:
        return self.module(num_classes=num_classes, **options)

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


@dataclass(frozen=True)
class Own(Model):
    """A user's module. Its code can fail in any way, and each way gets a message."""

    name: str
    factory: Callable[..., Any]

    @property
    def options(self) -> tuple[str, ...]:
        accepted = inspect.signature(self.factory).parameters
        return tuple(name for name in ("dtype", "dropout_position") if name in accepted)

    def build(self, num_classes: int, **options: Any) -> nn.Module:
        # The module's own defaults hold until the config departs from idsam's.
        defaults = {"dtype": "float32", "dropout_position": "block"}
        changed = {name: value for name, value in options.items() if value != defaults[name]}
        try:
            module = self.factory(num_classes=num_classes, **changed)
            hash(module)
        except Exception as error:
            raise self._unfit(f"cannot be built as Model(num_classes=n) ({error})") from error
        if not hasattr(module, "apply"):
            raise self._unfit("gives no Flax Linen module")
        return module

    def check(self, module: nn.Module, example_shape: tuple[int, ...], num_classes: int) -> None:
        def training_pass(key: jax.Array) -> Any:
            variables = init_variables(module, key, example_shape)
            options: Any = {"rngs": {"dropout": key, "descent": key}, "mutable": ["batch_stats"]}
            batch, keep_prob = jnp.zeros((2, *example_shape)), jax.random.uniform(key)
            return module.apply(variables, batch, train=True, keep_prob=keep_prob, **options)[0]

        try:
            shape = jax.eval_shape(training_pass, jax.random.key(0)).shape
        except Exception as error:
            reason = f"{type(error).__name__}: {str(error).splitlines()[0] if str(error) else ''}"
            raise self._unfit(f"fails on examples of shape {example_shape} ({reason})") from error
        if len(shape) < 2 or shape[-2] != 2 or shape[-1] < num_classes:
            raise self._unfit(f"gives logits of shape {shape} for (2, {num_classes})")

    def _unfit(self, problem: str) -> InputError:
        return InputError(f"model.name {self.name!r} {problem}. {_CONTRACT}")


def find_model(name: str) -> Model:
    if name in MODELS:
        return MODELS[name]
    if ":" not in name:
        raise InputError(
            f"model.name is {name!r}; choose one of: {', '.join(MODELS)}, or name your own Flax "
            "module as package.module:Class."
        )
    try:
        factory = pkgutil.resolve_name(name)
        inspect.signature(factory)
    except Exception as error:  # Importing runs the user's code.
        raise InputError(
            f"model.name {name!r} is no class that can be imported ({error}). Name it as "
            "package.module:Class, and install it or add its folder to PYTHONPATH."
        ) from error
    return Own(name, factory)
