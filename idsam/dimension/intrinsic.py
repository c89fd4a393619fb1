"""The intrinsic dimension of a data set."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.arrays import row_size
from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.data.in_memory import as_rows
from idsam.dimension import estimators, trust
from idsam.dimension.survey import Survey, survey
from idsam.neighbours.knn import TooFewPointsError, check_feasible

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IntrinsicDimension:
    """An estimate, and what it rests on. The counts and `local` describe the first sample."""

    value: float
    method: str
    k: int
    interval: tuple[float, float] | None  # 95%, for `mle` and `pope`. It does not cover bias.
    sample_values: tuple[float, ...]  # One per repeat; `value` is their mean.
    num_samples: int  # Copies included.
    num_features: int
    num_duplicates: int
    local: np.ndarray = field(repr=False, compare=False)  # Per row; NaN if it was no query.


@dataclass(frozen=True)
class Neighbourhoods:
    """The searches behind any number of estimates."""

    surveys: tuple[Survey, ...]
    samples: tuple[np.ndarray, ...]
    num_rows: int
    num_features: int

    def estimate(self, k: int, method: str) -> IntrinsicDimension:
        estimators.check_method(method, k)
        first = self.surveys[0]
        if k > first.distances.shape[1]:
            raise InputError(f"k={k} is above the {first.distances.shape[1]} that were sought.")
        values = [estimators.METHODS[method](each.distances[:, :k]) for each in self.surveys]
        value = float(np.mean(values))
        by_position = np.full(len(first.rows), np.nan)
        by_position[first.queries] = estimators.local_dimensions(first.distances[:, :k])
        local = np.full(self.num_rows, np.nan)
        local[self.samples[0]] = by_position[first.stand_ins]
        has_interval = method in ("mle", "pope") and math.isfinite(value)
        return IntrinsicDimension(
            value=value,
            method=method,
            k=k,
            interval=trust.interval(value, self._relative_error(k)) if has_interval else None,
            sample_values=tuple(values),
            num_samples=first.num_samples,
            num_features=self.num_features,
            num_duplicates=first.num_duplicates,
            local=local,
        )

    def _relative_error(self, k: int) -> float:
        errors = [
            trust.relative_error(each.distances[:, :k], each.indices[:, :k], each.queries)
            for each in self.surveys
        ]
        # Samples that overlap count for no more than the rows they cover together.
        covered = len(np.unique(np.concatenate(self.samples))) / len(self.samples[0])
        return float(np.mean(errors) / math.sqrt(covered))


def find_neighbourhoods(
    x: Any,
    k: int,
    *,
    rows: np.ndarray | None = None,
    anchors: int | None = None,
    max_samples: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    memory_budget: int | str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
) -> Neighbourhoods:
    """Search `x[rows]` once per sample. The other options are `intrinsic_dimension`'s."""
    array, budget = as_rows(x), memory_budget_bytes(memory_budget)
    for name, count, least in (
        ("anchors", anchors, 2),
        ("max_samples", max_samples, 2),
        ("repeats", repeats, 1),
        ("seed", seed, 0),
    ):
        if count is not None and count < least:
            raise InputError(f"{name} is {count}; it must be at least {least}.")
    size = min(len(array if rows is None else rows), max_samples or len(array))
    check_feasible(array, size, min(anchors or size, size), k, budget)
    rows = np.arange(len(array)) if rows is None else rows
    samples = [rows]
    if max_samples is not None and max_samples < len(rows):
        draws = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
        samples = [np.sort(draw.choice(rows, max_samples, replace=False)) for draw in draws]
    elif repeats > 1:
        log.info("All %s rows fit in one sample, so there is nothing to repeat", f"{len(rows):,}")
    cache = None if cache_dir is None else Path(cache_dir)
    surveys = [
        survey(array, sample, k, anchors=anchors, seed=seed, budget=budget, cache_dir=cache)
        for sample in samples
    ]
    return Neighbourhoods(tuple(surveys), tuple(samples), len(array), row_size(array))


def warn_of_near_copies(neighbourhoods: Neighbourhoods) -> trust.NearCopies | None:
    if found := trust.near_copies(neighbourhoods.surveys[0].distances):
        log.warning(
            "%d points have near-copies, which drag the estimate down: mle is %.1f with them and "
            "about %.1f without. Remove re-saved or augmented copies from the data.",
            found.num_points,
            found.mle,
            found.mle_without,
        )
    return found


def intrinsic_dimension(
    x: Any,
    k: int = 20,
    method: str = "mle",
    *,
    anchors: int | None = None,
    max_samples: int | None = None,
    repeats: int = 1,
    seed: int = 0,
    memory_budget: int | str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
) -> IntrinsicDimension:
    """Estimate the intrinsic dimension from exact neighbours. Exact copies count once.

    Args:
        x: An (n, ...) array of integers or floats: NumPy, memory-mapped or JAX.
        k: The number of neighbours.
        method: "mle", "pope", "levina_bickel", "twonn" or "gride".
        anchors: Ask about this many random rows only. Their neighbours come from all rows.
        max_samples: Use a random sample of at most this many rows.
        repeats: Average over this many independent samples.
        seed: Picks the anchors and the samples.
        memory_budget: Working memory, in bytes or as "2GB"; by default a quarter of the RAM.
        cache_dir: A folder in which searches are kept, by the data's content.

    >>> square = np.random.default_rng(0).random((2000, 2))
    >>> round(intrinsic_dimension(square).value)
    2
    """
    estimators.check_method(method, k)
    neighbourhoods = find_neighbourhoods(
        x,
        k,
        anchors=anchors,
        max_samples=max_samples,
        repeats=repeats,
        seed=seed,
        memory_budget=memory_budget,
        cache_dir=cache_dir,
    )
    warn_of_near_copies(neighbourhoods)
    result = neighbourhoods.estimate(k, method)
    if not math.isfinite(result.value):
        raise InputError(
            f"{method} is infinite at k={k}: some points have all their neighbours at one "
            "distance, as on a grid. Raise k, or use the method mle."
        )
    return result


def dimension_by_class(
    x: Any, labels: Sequence[Any] | np.ndarray, k: int = 20, method: str = "mle", **options: Any
) -> dict[Any, IntrinsicDimension]:
    """Each class's dimension, from neighbours within it. Options are `intrinsic_dimension`'s.

    A class with too few distinct rows is left out, with a warning.
    """
    estimators.check_method(method, k)
    array, labels = as_rows(x), np.asarray(labels)
    if labels.shape != (len(array),):
        raise InputError(f"There are {len(array)} rows, but the labels have shape {labels.shape}.")
    results = {}
    for label in np.unique(labels).tolist():
        try:
            found = find_neighbourhoods(array, k, rows=np.flatnonzero(labels == label), **options)
            results[label] = found.estimate(k, method)
        except TooFewPointsError as error:
            log.warning("Class %s is left out. %s", label, error)
    return results
