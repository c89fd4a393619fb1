"""What an estimator is given, and what it gives back."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Traits:
    smallest_k: int = 2
    fixed_k: int | None = None  # It reads this many neighbours, whatever k was asked for.
    is_local: bool = False  # Whether its fit has an estimate for each point.
    bears_ties: bool = False  # Whether it is sound on discrete data.


@dataclass(frozen=True)
class Nearest:
    """The k nearest neighbours of some query points. No distance is zero."""

    distances: np.ndarray  # (queries, k), ascending.
    indices: np.ndarray  # The neighbours' numbers among the points.
    centres: np.ndarray  # The queries' own.
    num_candidates: int
    num_features: int
    # For some queries, in blocks: (queries, k, k) products of the offsets to their neighbours.
    grams: Callable[[np.ndarray], Iterator[np.ndarray]]

    @property
    def k(self) -> int:
        return self.distances.shape[1]

    def map_grams(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """One value for every query, from its Gram matrix."""
        everyone = np.arange(len(self.distances))
        return np.concatenate([function(grams) for grams in self.grams(everyone)])


@dataclass(frozen=True)
class Uncertainty:
    """Two standard errors, each as a share of the estimate."""

    noise: float  # More rows make it smaller.
    bias: float = 0.0  # They do not.
    ceiling: float = math.inf  # The dimension cannot be higher.


@dataclass(frozen=True)
class Fit:
    value: float
    local: np.ndarray | None = None  # One estimate for each query, if the method has them.
    uncertainty: Uncertainty | None = None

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
