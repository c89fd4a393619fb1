"""Batches of one size, so that a single compiled program serves them all."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from idsam.common.arrays import Rows, check_finite, take
from idsam.common.progress import progress
from idsam.data.batches import for_device


def map_batches(
    function: Callable[[np.ndarray], Any],
    source: Rows,
    rows: np.ndarray,
    size: int,
    description: str,
    mapper: Callable[..., Iterator[Any]] = map,
) -> Iterator[Any]:
    """The arrays that `function` makes of each batch of those rows, on the host.

    The last batch is padded to `size` on its way in, and cut on its way out. `mapper` may be a
    thread pool's `map`.
    """

    def apply(chosen: np.ndarray) -> Any:
        examples = take(source, chosen)
        check_finite(examples, chosen)
        outputs = function(np.resize(for_device(examples), (size, *examples.shape[1:])))
        return jax.tree.map(lambda output: np.asarray(output)[: len(chosen)], outputs)

    batches = [rows[start : start + size] for start in range(0, len(rows), size)]
    yield from progress(mapper(apply, batches), description, total=len(batches), unit="batch")
