"""Training many small nets at once: every seed, with and without dropout."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from idsam.common.errors import InputError
from idsam.models import MLP
from idsam.studies.complexity.settings import StudySettings
from idsam.studies.complexity.task import Task

_STEPS_PER_CALL = 1000


class _Lesson(NamedTuple):
    """All of it is traced, so one compilation serves every training size."""

    inputs: jax.Array
    labels: jax.Array
    orders: jax.Array
    size: int
    learning_rate: float


def train_nets(
    model: MLP, task: Task, size: int, steps: int, settings: StudySettings, bar: Any
) -> list[list[Any]]:
    """Variables by arm (no dropout, then dropout) and seed. A seed's two nets start alike and
    see the same batches."""
    keys = jax.random.split(jax.random.key(settings.seed), len(task.orders))
    keep_probs = jnp.array([1, settings.keep_prob])
    inputs, labels, orders = jax.device_put((task.inputs, task.labels, task.orders))
    lesson = _Lesson(inputs, labels, orders, size, settings.learning_rate)
    state = _start(model, keys, task.inputs[:1], settings.learning_rate)
    for first in range(0, steps, _STEPS_PER_CALL):
        last = min(steps, first + _STEPS_PER_CALL)
        state = _advance(model, settings.batch_size, state, keep_probs, keys, lesson, first, last)
        jax.block_until_ready(state)
        bar.update(last - first)
    variables = jax.device_get(state[0])
    if not jnp.isfinite(optax.tree.norm(variables)):
        raise InputError("The weights are no longer finite. Lower --config.learning_rate.")
    return [
        [
            jax.tree.map(lambda leaf, at=(arm, seed): leaf[at], variables)
            for seed in range(len(keys))
        ]
        for arm in range(2)
    ]


@functools.partial(jax.jit, static_argnums=0)
def _start(model: MLP, keys: jax.Array, example: jax.Array, learning_rate: float) -> Any:
    def one(key: jax.Array) -> Any:
        variables = model.init(key, example, train=False)
        return variables, optax.adam(learning_rate).init(variables)

    return jax.vmap(jax.vmap(one))(jnp.stack([keys, keys]))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _advance(
    model: MLP,
    batch_size: int,
    state: Any,
    keep_probs: jax.Array,
    keys: jax.Array,
    lesson: _Lesson,
    first: int,
    last: int,
) -> Any:
    inputs, labels, orders, size, learning_rate = lesson
    adam = optax.adam(learning_rate)

    def one(state: Any, keep_prob: jax.Array, key: jax.Array, order: jax.Array) -> Any:
        def step(number: jax.Array, state: Any) -> Any:
            variables, moments = state
            batch_key, dropout_key = jax.random.split(jax.random.fold_in(key, number))
            rows = order[jax.random.randint(batch_key, (batch_size,), 0, size)]

            def loss(variables: Any) -> jax.Array:
                rngs = {"dropout": dropout_key}
                logits = model.apply(
                    variables, inputs[rows], train=True, keep_prob=keep_prob, rngs=rngs
                )
                return optax.softmax_cross_entropy_with_integer_labels(logits, labels[rows]).mean()

            updates, moments = adam.update(jax.grad(loss)(variables), moments)
            return optax.apply_updates(variables, updates), moments

        return jax.lax.fori_loop(first, last, step, state)

    over_seeds = jax.vmap(one, (0, None, 0, 0))
    return jax.vmap(over_seeds, (0, 0, None, None))(state, keep_probs, keys, orders)
