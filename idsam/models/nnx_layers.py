"""The layers of a Flax NNX model, whose outputs `idsam layers` measures."""

import types
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import jax
from flax import nnx

from idsam.common.importing import accepted


def nnx_layer_outputs(graph: Any, state: Any, inputs: jax.Array) -> dict[str, jax.Array]:
    """What each submodule that the model itself calls gave, in order, as (batch, values).

    `graph` and `state` are what `nnx.split` gives, so the user's model stays as it is.
    """
    model = nnx.merge(graph, state)
    model.eval()
    outputs: dict[str, jax.Array] = {}
    running: list[str] = []

    def recorded(name: str, call: Callable[..., Any]) -> Callable[..., Any]:
        def recording_call(*args: Any, **kwargs: Any) -> Any:
            running.append(name)
            output = call(*args, **kwargs)
            running.pop()
            if (
                not running
                and isinstance(output, jax.Array)
                and output.shape[:1] == inputs.shape[:1]
            ):
                outputs[name] = output
            return output

        return recording_call

    for path, node in list(nnx.iter_graph(model)):
        if (
            path
            and isinstance(node, nnx.Module)
            and callable(node)
            and type(node) is not nnx.Dropout
        ):
            # NNX has no hooks, so each submodule of this copy gets a class that records its calls.
            call = recorded(".".join(map(str, path)), type(node).__call__)
            kind, namespace = type(node), {"__call__": call}
            recording = types.new_class(
                kind.__name__, (kind,), exec_body=methodcaller("update", namespace)
            )
            object.__setattr__(node, "__class__", recording)
    last = model(inputs, **accepted(model.__call__, train=False))
    return {
        name: each.reshape(len(inputs), -1) for name, each in (outputs or {"output": last}).items()
    }
