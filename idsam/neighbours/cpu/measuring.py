"""Distances by subtraction, from the rows as they are stored."""

import numpy as np

from idsam.neighbours.cpu.compiling import compiled, step
from idsam.neighbours.cpu.subtraction import TERMS_AT_ONCE, sum_of_squares
from idsam.neighbours.spaces import Stored

_RUN = 4096  # So many squares of bytes fit int32, and float32 rounds their sum only a little.
ROUGH_DIRECTIONS = 2.0**-21  # How far rounding two unit vectors can put their distance off.
_SMALLEST_ROUGH = 1e-24  # Below this, terms that underflowed could matter.
_SMALLEST_FACTOR = 1e-30  # Float32 holds it with all its digits.


def rough_share(num_features: int) -> float:
    """How far off a rough distance can be, as a share of it: half as far as its square."""
    return (min(num_features, _RUN) / TERMS_AT_ONCE + 24) * 2.0**-25


@step
def _sum(a: Stored, i: int, b: Stored, j: int, factors: tuple, precision: type) -> float:
    x, y, total = a.rows[a.places[i]], b.rows[b.places[j]], 0.0
    for start in range(0, len(x), _RUN):
        total += sum_of_squares(x[start : start + _RUN], y[start:], factors, precision)
    return total


@step
def _are_bytes(a: Stored, b: Stored) -> bool:
    return a.rows.itemsize == b.rows.itemsize == 1 and not a.is_scaled


@step
def precise(a: Stored, i: int, b: Stored, j: int) -> float:
    """The squared distance in float64."""
    if _are_bytes(a, b):
        return _sum(a, i, b, j, (), np.int32)
    if a.is_scaled:
        return _sum(a, i, b, j, (a.factors[i], b.factors[j]), np.float64)
    return _sum(a, i, b, j, (), np.float64)


@step
def rough(a: Stored, i: int, b: Stored, j: int) -> float:
    """The squared distance, in float32 where that is safe. Whole numbers are exact below 2**24."""
    total = 0.0
    if a.is_scaled and min(a.factors[i], b.factors[j]) > _SMALLEST_FACTOR:
        total = _sum(a, i, b, j, (a.factors[i], b.factors[j]), np.float32)
    elif not a.is_scaled and not _are_bytes(a, b):
        total = _sum(a, i, b, j, (), np.float32)
    return total if _SMALLEST_ROUGH < total < np.inf else precise(a, i, b, j)


@compiled
def measure_listed(a: Stored, b: Stored, listed: np.ndarray, squared: np.ndarray) -> None:
    """Fills in the distances from each point of `a` to the points of `b` that its row lists."""
    for i in range(len(listed)):
        for column in range(listed.shape[1]):
            if listed[i, column] >= 0:
                squared[i, column] = precise(a, i, b, listed[i, column])
