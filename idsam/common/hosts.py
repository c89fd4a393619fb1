"""Agreement between the processes of a run that spans several hosts."""

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_first_host() -> bool:
    """That one writes the files."""
    return jax.process_index() == 0


def on_any_host(*flags: bool) -> list[bool]:
    """Every host must call this, and the next."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()


def from_every_host(share: np.ndarray) -> np.ndarray:
    """Every process's array, stacked. They must have one shape, and items of 4 or 8 bytes."""
    # As pairs of words, since JAX would round 64-bit numbers to 32.
    words = multihost_utils.process_allgather(np.ascontiguousarray(share).view(np.uint32))
    return np.array(words).view(share.dtype)
