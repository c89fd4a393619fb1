"""The neighbourhoods of 20 points at one scale, described by a few dozen numbers.

None of them changes when the data is moved, turned, scaled or given more constant features.
"""

from typing import NamedTuple

import numpy as np

from idsam.dimension import geometry

NUM_NEIGHBOURS = 20
_NUM_INNER = 9  # Curvature fades in a smaller neighbourhood, and noise grows.
_SHELLS = ((1, 3), (3, 8), (8, 20))  # Each from one rank of neighbour to another.
_FAINTEST_DIRECTION = 1e-4  # As a share of a neighbourhood's variance.
_TINY = 1e-12


class Description(NamedTuple):
    by_angles: float  # A first estimate: in d dimensions, a cosine's variance is 1 / d.
    statistics: np.ndarray


def summarise(distances: np.ndarray, grams: np.ndarray, num_points: int) -> Description:
    radii = geometry.squared_lengths(grams)[:, -1]
    grams = grams / radii[:, None, None]
    outer, inner = _about_the_mean(grams), _about_the_mean(grams[:, :_NUM_INNER, :_NUM_INNER])
    cosines = _cosines(outer)
    by_angles = 1 / _variance(cosines).mean()
    by_neighbourhood = [
        np.log(_variance(cosines) * by_angles),
        np.log(_variance(_cosines(inner)) * by_angles),
        *_skew_and_kurtosis(cosines),
        *_placement(outer, by_angles),
    ]
    statistics: list[np.ndarray | list[float]] = [
        [np.log(by_angles), np.log(num_points), geometry.tied_share(distances)],
        _growth(distances, by_angles),
        _unevenness(distances, by_angles),
        _mean_spread_and_trend(np.array(by_neighbourhood), radii),
        _spectrum(outer),
        _spectrum(inner),
    ]
    return Description(float(by_angles), np.concatenate(statistics))


def _about_the_mean(grams: np.ndarray) -> np.ndarray:
    """The products of a point and its neighbours, the point first, about the mean of them all."""
    return geometry.centred(np.pad(grams, [(0, 0), (1, 0), (1, 0)]))


def _cosines(grams: np.ndarray) -> np.ndarray:
    """The cosines between the vectors, less their mean."""
    floor = _TINY * geometry.squared_lengths(grams).max(axis=1, keepdims=True)
    cosines = geometry.pairs(grams) / (geometry.length_products(grams) + floor)
    return cosines - cosines.mean(axis=1, keepdims=True)


def _variance(cosines: np.ndarray) -> np.ndarray:
    return np.mean(cosines**2, axis=1) + _TINY


def _skew_and_kurtosis(cosines: np.ndarray) -> list[np.ndarray]:
    scores = cosines / np.sqrt(_variance(cosines))[:, None]
    squares = scores**2
    return [np.mean(squares * scores, axis=1), np.log(np.mean(squares**2, axis=1) + 0.1)]


def _placement(grams: np.ndarray, dimension: float) -> list[np.ndarray]:
    """Near an edge a point lies off-centre, with its neighbours huddled to one side of it."""
    squared = geometry.squared_lengths(grams)
    own, others = squared[:, 0], squared[:, 1:]
    spread = others.mean(axis=1)
    return [
        np.log(own / spread + 0.01),
        np.log(spread),
        np.log(others.std(axis=1) / spread * np.sqrt(dimension) + 0.01),
    ]


def _growth(distances: np.ndarray, dimension: float) -> list[float]:
    """How fast the distances grow, overall and shell by shell, against `dimension`'s rate."""
    overall = geometry.log_ratio_sums(distances) / (NUM_NEIGHBOURS - 1)
    shells = [np.log(distances[:, far - 1] / distances[:, near - 1]) for near, far in _SHELLS]
    rates = [np.log(each.mean() * dimension + 0.05) for each in (overall, *shells)]
    return [*rates, np.log(overall * dimension + 0.05).std()]


def _unevenness(distances: np.ndarray, dimension: float) -> np.ndarray:
    """How much the density varies from place to place: the gaps between the radii's quantiles."""
    quantiles = np.quantile(np.log(distances[:, -1]), [0.05, 0.25, 0.5, 0.75, 0.95])
    return np.log(np.diff(quantiles) * dimension + 0.05)


def _mean_spread_and_trend(values: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Of each row. The trend runs from the densest neighbourhoods to the sparsest."""
    # Rounding keeps radii tied that differ only in their last digits.
    rounded = np.round(np.log(radii / radii.max()), 5)
    ranks = np.sign(rounded[:, None] - rounded).mean(axis=1) / 2
    trends = np.mean(values * ranks, axis=1)
    return np.concatenate([values.mean(axis=1), np.log(values.std(axis=1) + 0.01), trends])


def _spectrum(grams: np.ndarray) -> np.ndarray:
    """The mean logarithm of each principal direction's share of the variance."""
    variances = np.maximum(np.linalg.eigvalsh(grams)[:, 1:], 0)  # Centring leaves one at zero.
    shares = variances / variances.sum(axis=1, keepdims=True)
    return np.log(shares + _FAINTEST_DIRECTION).mean(axis=0)
