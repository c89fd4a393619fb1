"""What screening costs on a CPU, in units of one feature of one pair inside a matrix product."""

import numpy as np

from idsam.neighbours.cpu.sketch import shortened, squared_distances
from idsam.neighbours.points import Points

_WIDTHS = (16, 32, 48, 64, 96, 128, 192)  # Each one that is used takes a compilation.
_LONE_PAIR_OVERHEAD = 2500
_LONE_BYTE, _LONE_FLOAT = 6, 20


def lone_pair_cost(points: Points) -> float:
    """The cost of measuring a pair that the screen has let through."""
    per_feature = _LONE_BYTE if points.encoding.is_exact else _LONE_FLOAT
    return _LONE_PAIR_OVERHEAD + per_feature * points.num_features


def cost_by_width(
    points: Points, a: np.ndarray, b: np.ndarray, limits: np.ndarray
) -> dict[int, float]:
    """The mean cost of a pair, at each width that the sketches `a` and `b` can be cut to.

    A short sketch is quick to multiply, and lets more pairs within their `limits` through.
    """
    costs = {}
    for width in [*(each for each in _WIDTHS if each < a.shape[1]), a.shape[1]]:
        bounds = squared_distances(shortened(a, width), shortened(b, width))
        costs[width] = width + float(np.mean(bounds <= limits)) * lone_pair_cost(points)
    return costs
