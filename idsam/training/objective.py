"""One group's SAM gradient: the loss, the two passes, and what each pass contributes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from idsam.data.batches import Batch
from idsam.training.sam import sam


@dataclass(frozen=True)
class Objective:
    model: nn.Module
    rho: float = 0
    weight_decay: float = 0
    label_smoothing: float = 0
    adaptive: bool = False


class Contribution(NamedTuple):
    """What a step averages over its groups."""

    grads: Any
    batch_stats: Any
    loss: jax.Array
    accuracy: jax.Array


def phases_of(model: nn.Module) -> tuple[str | None, ...]:
    return tuple(getattr(model, "phases", [None]))


def trainable(model: nn.Module, params: dict[str, Any], phase: str | None) -> dict[str, Any]:
    """The parameters that a phase updates."""
    return params if phase is None else {name: params[name] for name in model.phases[phase]}


def group_gradient(
    objective: Objective,
    variables: dict[str, Any],
    batch: Batch,
    key: jax.Array,
    keep_prob: jax.Array,
    phase: str | None = None,
) -> Contribution:
    """The gradient after this group's own ascent. All else comes from the unperturbed pass."""
    dropout_key, descent_key = jax.random.split(key)
    ascent_rngs = {"dropout": dropout_key}  # The same key in both passes gives the same masks.
    descent_rngs = {"dropout": dropout_key, "descent": descent_key}
    phase_option: dict[str, Any] = {"phase": phase} if phase else {}

    def loss_at(params: dict[str, Any], rngs: dict[str, jax.Array]) -> tuple[jax.Array, Any]:
        logits, changed = objective.model.apply(
            {**variables, "params": {**variables["params"], **params}},
            batch.images,
            train=True,
            keep_prob=keep_prob,
            rngs=rngs,
            mutable=["batch_stats"],
            **phase_option,
        )
        logits = logits.astype(jnp.float32).reshape(-1, *logits.shape[-2:])  # Voters first.
        targets = jax.nn.one_hot(batch.labels, logits.shape[-1])
        targets = optax.smooth_labels(targets, objective.label_smoothing)
        losses = -(targets * jax.nn.log_softmax(logits)).sum(axis=-1).mean(axis=-1)
        accuracy = (logits.argmax(axis=-1) == batch.labels).mean()
        total = losses.sum()  # Each voter learns from its own loss.
        if objective.weight_decay:  # In the loss, it steers the ascent too.
            spared = getattr(objective.model, "undecayed", ())
            decayed = {name: part for name, part in params.items() if name not in spared}
            total += objective.weight_decay / 2 * optax.tree.norm(decayed, squared=True)
        return total, (changed.get("batch_stats", {}), losses.mean(), accuracy)

    gradient = jax.grad(loss_at, has_aux=True)
    params = trainable(objective.model, variables["params"], phase)
    grads, first_pass = gradient(params, ascent_rngs if objective.rho else descent_rngs)
    two_pass = sam(optax.identity(), objective.rho, objective.adaptive)
    grads, _ = two_pass.update(
        grads, two_pass.init(params), params, grad_fn=lambda at, _: gradient(at, descent_rngs)[0]
    )
    return Contribution(grads, *first_pass)
