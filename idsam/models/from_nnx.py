"""An NNX model as a Linen module, so that training, checkpoints and export know only one kind."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from flax import nnx
from flax.traverse_util import flatten_dict, unflatten_dict

from idsam.common.importing import accepted
from idsam.models.dropout import KeepProb

# Linen's collection for each kind of variable. The first that matches holds.
_COLLECTIONS: dict[str, Any] = {
    "params": nnx.Param,
    "batch_stats": nnx.BatchStat,
    "constants": nnx.Not(nnx.RngState),
}


class FromNnx(nn.Module):
    """Each call builds the model anew, and puts the stored variables in.

    So its random streams start from that call's key. Under `jit`, the building costs nothing.
    """

    factory: Callable[..., nnx.Module]
    keywords: tuple[tuple[str, Any], ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, keep_prob: KeepProb = None) -> jax.Array:
        stream = "params" if self.is_initializing() else "dropout"
        rngs = nnx.Rngs(self.make_rng(stream) if self.has_rng(stream) else 0)
        given = accepted(self.factory, example_shape=x.shape[1:]) | dict(self.keywords)
        model: Any = self.factory(rngs=rngs, **given)
        if not self.is_initializing():
            self._load(model)
        model.train() if train else model.eval()
        logits = model(x, train=train, keep_prob=keep_prob, **accepted(model.__call__, rngs=rngs))
        self._store(model)
        return logits

    def _load(self, model: nnx.Module) -> None:
        for collection, state in _by_collection(model).items():
            stored = flatten_dict(dict(self.variables.get(collection, {})))
            paths = flatten_dict(nnx.to_pure_dict(state))
            nnx.update(model, unflatten_dict({path: stored[_as_text(path)] for path in paths}))

    def _store(self, model: nnx.Module) -> None:
        for collection, state in _by_collection(model).items():
            if self.is_mutable_collection(collection):
                arrays = flatten_dict(nnx.to_pure_dict(state))
                by_name = unflatten_dict({_as_text(path): each for path, each in arrays.items()})
                for name, part in by_name.items():
                    self.put_variable(collection, name, part)


def _by_collection(model: nnx.Module) -> dict[str, nnx.State]:
    return dict(zip(_COLLECTIONS, nnx.state(model, *_COLLECTIONS.values()), strict=True))


def _as_text(path: tuple[Any, ...]) -> tuple[str, ...]:
    """NNX numbers the layers of a list, and a checkpoint's names must be text."""
    return tuple(map(str, path))
