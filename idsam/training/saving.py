"""Saving behind the training. The steps wait only for the state's copy to the host."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import numpy as np

from idsam.common.errors import InputError
from idsam.common.hosts import is_first_host, on_any_host
from idsam.training.divergence import check_not_diverged
from idsam.training.state import TrainState

Save = Callable[[TrainState], None]


def copy_to_host(state: TrainState) -> TrainState:
    return jax.tree.map(np.array, jax.device_get(jax.tree.map(as_numbers, state)))


def as_numbers(array: jax.Array) -> jax.Array:
    """An optimiser's state may hold a random key, which NumPy and Orbax do not take."""
    return jax.random.key_data(array) if _is_key(array) else array


def from_numbers(numbers: jax.Array, like: jax.Array) -> jax.Array:
    if not _is_key(like):
        return numbers
    return jax.random.wrap_key_data(numbers, impl=jax.random.key_impl(like))


def _is_key(array: jax.Array) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


@contextlib.contextmanager
def background_saves(save: Save) -> Iterator[Save]:
    """Gives a function that starts `save` on the first host. Every host must call it.

    One save runs at a time. Its failure is raised by the next, or when the block ends.
    """
    running: list[Future[None]] = []

    def finish() -> None:
        error = running.pop().exception() if running else None
        if on_any_host(error is not None)[0]:
            raise error or InputError("The first host could not write a checkpoint; see its log.")

    def start(state: TrainState) -> None:
        finish()
        copy = copy_to_host(state)  # The next step uses the state up.
        check_not_diverged(copy, int(copy.step))
        if is_first_host():
            running.append(writer.submit(save, copy))

    with ThreadPoolExecutor(1) as writer:
        yield start
        finish()
