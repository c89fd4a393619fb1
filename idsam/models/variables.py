"""A module's variables: making, merging and counting them."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

Variables = dict[str, Any]  # By collection, such as "params", and then by submodule.


def init_variables(module: nn.Module, key: jax.Array, example_shape: tuple[int, ...]) -> Variables:
    return dict(module.init(key, jnp.zeros((1, *example_shape)), train=False, keep_prob=None))


def variable_shapes(module: nn.Module, example_shape: tuple[int, ...]) -> Variables:
    return jax.eval_shape(lambda: init_variables(module, jax.random.key(0), example_shape))


def merge_variables(variables: Variables, others: Variables) -> Variables:
    """`variables`, with the submodules of `others` put in."""
    changed = {name: {**variables.get(name, {}), **own} for name, own in others.items() if own}
    return {**variables, **changed}


def without_variables(variables: Variables, others: Variables) -> Variables:
    """`variables`, less the submodules that `others` has."""
    rest = {
        collection: {name: own[name] for name in own if name not in others.get(collection, {})}
        for collection, own in variables.items()
    }
    return {collection: own for collection, own in rest.items() if own}


def pretrained_parts(module: nn.Module) -> tuple[str, ...]:
    """The submodules that learn slowly, and that weight decay would pull from what they know."""
    return getattr(module, "pretrained_parts", ())


def count_parameters(variables: Variables) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(variables["params"]))
