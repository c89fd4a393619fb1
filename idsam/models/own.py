"""A user's own model. Its code can fail in any way, and each way gets a message."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idsam.common.errors import InputError
from idsam.common.importing import accepted, first_line
from idsam.models.protocol import Model
from idsam.models.variables import init_variables

# The module's own defaults hold until the config departs from these.
_DEFAULTS = {"dtype": "float32", "dropout_position": "block"}
_PROBE_BATCH = 13  # No other axis of the logits is likely to have this size.


@dataclass(frozen=True)
class Own(Model):
    name: str
    factory: Callable[..., Any]

    @property
    def keywords(self) -> tuple[str, ...]:
        return "options", *accepted(self.factory, **_DEFAULTS)

    def build(self, num_classes: int, **keywords: Any) -> nn.Module:
        options = keywords.pop("options")
        changed = {name: value for name, value in keywords.items() if value != _DEFAULTS[name]}
        given = {"num_classes": num_classes} | changed | options
        try:
            module = self._as_linen(given)
            hash(module)
        except Exception as error:
            call = ", ".join(f"{name}={value!r}" for name, value in given.items())
            raise self._unfit(f"cannot be built with {call} ({error})") from error
        if not isinstance(module, nn.Module):
            raise self._unfit("gives no Linen module, and takes no `rngs` as an NNX module does")
        return module

    def check(self, module: nn.Module, example_shape: tuple[int, ...], num_classes: int) -> None:
        def both_modes(key: jax.Array) -> tuple[jax.Array, jax.Array]:
            variables = init_variables(module, key, example_shape)
            options: Any = {"rngs": {"dropout": key, "descent": key}, "mutable": ["batch_stats"]}
            batch, keep_prob = jnp.zeros((_PROBE_BATCH, *example_shape)), jax.random.uniform(key)
            in_training = module.apply(variables, batch, train=True, keep_prob=keep_prob, **options)
            in_use: Any = module.apply(variables, batch, train=False, keep_prob=None)
            return in_training[0], in_use

        try:
            shapes = [logits.shape for logits in jax.eval_shape(both_modes, jax.random.key(0))]
        except Exception as error:
            problem = f"fails on examples of shape {example_shape} ({first_line(error)})"
            raise self._unfit(problem) from error
        for shape in shapes:
            if shape[-2:] != (_PROBE_BATCH, num_classes):
                raise self._unfit(
                    f"gives logits of shape {shape} for {_PROBE_BATCH} examples of {num_classes} "
                    "classes. Its last layer must have `num_classes` outputs"
                )

    def _as_linen(self, keywords: dict[str, Any]) -> Any:
        if not accepted(self.factory, rngs=None):
            return self.factory(**keywords)
        from idsam.models.from_nnx import FromNnx  # NNX does not import beside every JAX release.

        return FromNnx(self.factory, tuple(sorted(keywords.items())))

    def _unfit(self, problem: str) -> InputError:
        return InputError(
            f"model.name {self.name!r} {problem}. See 'A model' in docs/own-ideas.md."
        )
