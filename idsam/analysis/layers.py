"""The intrinsic dimension of a net's input, and of each of its layers."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from idsam.analysis.activations import activations_in
from idsam.common.arrays import Rows, on_disk, row_size
from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.data.dataset import ReadOptions
from idsam.dimension.estimators import BEST_METHOD, check_method
from idsam.dimension.estimators.protocol import Scale
from idsam.dimension.neighbourhoods import find_neighbourhoods
from idsam.neighbours.knn import TooFewPointsError

if TYPE_CHECKING:
    from idsam.inference.probes import Probe

log = logging.getLogger(__name__)

INPUT = "input"


@dataclass(frozen=True)
class LayerDimension:
    """The intrinsic dimension of one layer's outputs, or of the input."""

    name: str
    num_values: int  # In the layer's output for one example.
    num_samples: int  # The distinct outputs that the estimates come from.
    mle: float | None  # None if the layer has too few distinct outputs, as are the others.
    mle_interval: tuple[float, float] | None
    twonn: float | None
    calibrated: float | None = None  # The best estimate. It takes 21 distinct outputs.
    calibrated_interval: tuple[float, float] | None = None
    holds_between: tuple[float, float] | None = None  # As in `IntrinsicDimension`, like the next.
    scales: tuple[Scale, ...] = ()


def layer_dimensions(
    model: Any,
    source: Any = None,
    *,
    variables: Any = None,
    k: int = 20,
    max_samples: int | None = 1000,
    seed: int = 0,
    memory_budget: int | str | None = None,
    layout: str | None = None,
) -> list[LayerDimension]:
    """The dimension of the input, and then of each named layer.

    Args:
        model: A work directory, an exported file, a pretrained model's name or folder, what
            `load_model` gave, or a Flax Linen module. A module's layers are its direct submodules.
            Or, with no `source`, activations that were computed elsewhere: a dict of (n, ...)
            arrays by name, or an .npz or .safetensors file of them.
        source: A path or an array. A module takes it as it is, and the others prepare it.
        variables: The module's.
        k: The number of neighbours for `mle`.
        max_samples: Use a random sample of at most this many examples.
        seed: Picks the sample.
        memory_budget: For the outputs and the search, in bytes or as "2GB".
        layout: For activations of shape (n, tokens, features): "tokens" or "pooled". By default,
            all that a layer gives for one example is one point.
    """
    check_options(k, max_samples, seed, memory_budget)
    if source is None:
        layers = activations_in(model, layout)
        return [_measure(name, each, k, max_samples, seed, memory_budget) for name, each in layers]
    from idsam.inference.probes import open_probe  # Flax is slow to import.

    options = ReadOptions(with_labels=False, layout=layout)
    probe = open_probe(model, source, options, variables=variables)
    return measure_layers(probe, k, max_samples, seed, memory_budget)


def check_options(
    k: int, max_samples: int | None, seed: int, memory_budget: int | str | None
) -> None:
    check_method("mle", k)
    if seed < 0:
        raise InputError(f"seed is {seed}; it must be at least 0.")
    memory_budget_bytes(memory_budget)
    if max_samples is not None and max_samples <= k:
        raise InputError(f"max_samples is {max_samples}; it must be above k, which is {k}.")


def measure_layers(
    probe: "Probe", k: int, max_samples: int | None, seed: int, memory_budget: int | str | None
) -> list[LayerDimension]:
    examples = probe.split.examples
    budget = memory_budget_bytes(memory_budget) // 2  # For the outputs, and as much for the search.
    found = [_measure(INPUT, examples, k, max_samples, seed, budget)]
    if found[0].mle is None:
        raise TooFewPointsError(f"k={k} needs at least {k + 1} distinct examples.")
    for name, outputs in _outputs(probe, _sample(len(examples), max_samples, seed), budget):
        found.append(_measure(name, outputs, k, None, seed, budget))
        del outputs  # Or it would stay while the next pass fills the budget again.
    return found


def _sample(count: int, max_samples: int | None, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(count)[:max_samples])


def _measure(
    name: str, outputs: Rows, k: int, max_samples: int | None, seed: int, budget: int | str | None
) -> LayerDimension:
    log.info("Measuring %s", name)
    rows = _sample(len(outputs), max_samples, seed)
    try:
        found = find_neighbourhoods(outputs, k, rows=rows, memory_budget=budget)
    except TooFewPointsError as error:
        log.warning("The layer %s has no dimension. %s", name, error)
        return LayerDimension(name, row_size(outputs), 0, None, None, None)
    except InputError as error:
        raise InputError(f"The layer {name}: {error}") from error
    mle, twonn = found.estimate(k, "mle"), found.estimate(2, "twonn")
    estimates: tuple[Any, ...] = (mle.value, mle.interval, twonn.value)
    if found.supports(k, BEST_METHOD):
        best = found.estimate(k, BEST_METHOD)
        estimates += (best.value, best.interval, best.holds_between, best.scales)
    return LayerDimension(name, row_size(outputs), mle.num_samples, *estimates)


def _outputs(probe: "Probe", rows: np.ndarray, budget: int) -> Iterator[tuple[str, Rows]]:
    """Each pass through the net keeps the layers that fit. One that is too large goes to disk."""
    sizes = probe.layer_sizes()
    num_bytes = {name: 4 * len(rows) * size for name, size in sizes.items()}
    for names in _passes(num_bytes, budget):
        if num_bytes[names[0]] > budget:
            [name] = names
            parts = (batch for [batch] in probe.outputs(names, rows))
            yield name, on_disk(parts, (len(rows), sizes[name]), np.dtype(np.float32))
            continue
        held, start = {name: np.empty((len(rows), sizes[name]), np.float32) for name in names}, 0
        for batches in probe.outputs(names, rows):
            for name, batch in zip(names, batches, strict=True):
                held[name][start : start + len(batch)] = batch
            start += len(batches[0])
        for name in names:
            yield name, held.pop(name)


def _passes(num_bytes: dict[str, int], budget: int) -> list[list[str]]:
    passes: list[list[str]] = []
    for name, size in num_bytes.items():
        if not passes or sum(num_bytes[each] for each in passes[-1]) + size > budget:
            passes.append([])
        passes[-1].append(name)
    return passes
