"""The layers whose outputs `idsam layers` measures."""

from typing import Any

import flax.linen as nn
import jax

from idsam.common.importing import accepted

FEATURES = "features"  # The layer that the classifier reads.


class Layer(nn.Module):
    """Changes nothing, and gives its name to what passes through."""

    def __call__(self, x: jax.Array) -> jax.Array:
        return x


def layer_outputs(module: nn.Module, variables: Any, inputs: jax.Array) -> dict[str, jax.Array]:
    """What each `Layer` saw, in order, as (batch, values), with dropout off.

    In a model that marks none, the layers are its direct submodules.
    """
    marked: dict[str, jax.Array] = {}
    direct: dict[str, jax.Array] = {}

    def record(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
        output, path = method(*args, **kwargs), context.module.path
        is_batch = isinstance(output, jax.Array) and output.shape[:1] == inputs.shape[:1]
        if context.method_name == "__call__" and path and is_batch:
            if isinstance(context.module, Layer):
                marked[path[-1]] = output
            elif len(path) == 1 and type(context.module).__name__ != "Dropout":
                direct[path[0]] = output
        return output

    modes = accepted(module.__call__, train=False, keep_prob=None)
    with nn.intercept_methods(record):
        logits: Any = module.apply(variables, inputs, **modes)
    outputs = marked or direct or {"output": logits}
    return {name: output.reshape(len(inputs), -1) for name, output in outputs.items()}
