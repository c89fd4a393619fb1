"""What an estimator is, and what it gives back."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from idsam.dimension.calibration.readings import Reading
from idsam.dimension.nearest import Nearest as Nearest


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
class Scale:
    """The dimension as it looks from neighbourhoods of one size."""

    distance: float  # The median distance to the 20th neighbour.
    num_points: int  # Among which the neighbours were sought. The fewer, the larger the scale.
    value: float
    interval: tuple[float, float]
    mle: float  # From the same neighbours, with no correction.
    holds: bool  # Whether the scale is in the range that agrees on the answer.


@dataclass(frozen=True)
class AtScale:
    """`mle` at a stated scale: a figure that others can repeat, even where no dimension holds."""

    value: float
    interval: tuple[float, float] | None  # For sampling noise alone.
    k: int
    distance: float  # The median distance to the k-th neighbour.
    num_points: int


@dataclass(frozen=True)
class Fit:
    value: float
    local: np.ndarray | None = None  # One estimate for each query, if the method has them.
    noise: float | None = None  # The standard error of sampling, as a share of the estimate.
    interval: tuple[float, float] | None = None  # In place of that: one that allows for bias too.
    # The rest is as in `IntrinsicDimension`.
    scales: tuple[Scale, ...] = ()
    readings: tuple[Reading, ...] = ()
    reason: str | None = None
    at_scale: AtScale | None = None
    parts: np.ndarray | None = None
    weights_version: int | None = None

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
