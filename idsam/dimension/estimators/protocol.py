"""What an estimator is given, and what it gives back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.progress import progress
from idsam.dimension.calibration.folding import narrowed
from idsam.dimension.calibration.scales import Ruler
from idsam.dimension.geometry import grams_of


@dataclass(frozen=True)
class Traits:
    smallest_k: int = 2
    fixed_k: int | None = None  # It reads this many neighbours, whatever k was asked for.
    is_local: bool = False  # Whether its fit has an estimate for each point.
    is_robust: bool = False  # Whether it is sound on discrete data, and beside near-copies.
    needs_coordinates: bool = False  # Distances alone do not do for it.
    takes_reference: bool = True
    fewest_points: int = 0  # For a method that reads all the points, and no neighbours.

    @property
    def reads_k(self) -> bool:
        return not self.fixed_k and not self.fewest_points


@dataclass(frozen=True)
class Nearest:
    """The k nearest neighbours of some query points. No distance is zero."""

    distances: np.ndarray  # (queries, k), ascending.
    indices: np.ndarray  # The neighbours' numbers among the points.
    centres: np.ndarray  # The queries' own.
    num_candidates: int
    num_features: int
    # The coordinates of some candidates, and after them those of some queries.
    points: Callable[[np.ndarray, np.ndarray], Rows]
    max_bytes: int  # For a copy of them.
    # The distances among some candidates, if the data is a matrix of those.
    given_distances: Callable[[np.ndarray], np.ndarray] | None = None

    @property
    def k(self) -> int:
        return self.distances.shape[1]

    def pairwise_distances(self, candidates: np.ndarray) -> np.ndarray:
        """Among some candidates, in any one unit."""
        if self.given_distances is not None:
            return self.given_distances(candidates)
        points = narrowed(self.points(candidates, np.arange(0)), self.max_bytes)
        every = np.arange(len(candidates))
        return Ruler(points, every).between(every, every)

    def map_grams(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """One value for every query, from its Gram matrix."""
        needed, places = np.unique(self.indices, return_inverse=True)
        queries = np.arange(len(self.indices))
        members = np.column_stack([len(needed) + queries, places.reshape(self.indices.shape)])
        blocks = grams_of(self.points(needed, queries), members)
        return np.concatenate([function(grams) for grams in progress(blocks, "Measuring angles")])


@dataclass(frozen=True)
class Scale:
    """The dimension as it looks from neighbourhoods of one size."""

    distance: float  # The median distance to the 20th neighbour.
    num_points: int  # Among which the neighbours were sought. The fewer, the larger the scale.
    value: float
    interval: tuple[float, float]
    mle: float  # From the same neighbours, with no correction.
    holds: bool  # Whether the scale is in the range that agrees on the answer.


@dataclass(frozen=True)
class Fit:
    value: float
    local: np.ndarray | None = None  # One estimate for each query, if the method has them.
    noise: float | None = None  # The standard error of sampling, as a share of the estimate.
    interval: tuple[float, float] | None = None  # In place of that: one that allows for bias too.
    scales: tuple[Scale, ...] = ()

    @classmethod
    def mean_of(cls, local: np.ndarray) -> "Fit":
        return cls(float(local.mean()), local)


class Estimator(Protocol):
    """A module with these two names is an estimator."""

    TRAITS: Traits

    def fit(self, nearest: Nearest) -> Fit: ...


def ratio(numerator: float, denominator: float) -> float:
    """Infinite where every neighbour is equally far away, so that the denominator is zero."""
    return float(numerator / denominator) if denominator else math.inf
