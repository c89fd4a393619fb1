"""The neighbourhoods of 20 points at one scale, described by named statistics.

None of them changes when the data is moved, turned, scaled or given more constant features.
"""

from typing import Any

import numpy as np

from idsam.dimension import geometry
from idsam.dimension.calibration.chains import chain_statistics

NUM_NEIGHBOURS = 20
_NUM_INNER = 9  # Curvature fades in a smaller neighbourhood, and noise grows.
_SHELLS = ((1, 3), (3, 8), (8, 20))  # Each from one rank of neighbour to another.
_FAINTEST_DIRECTION = 1e-4  # As a share of a neighbourhood's variance.
_TINY = 1e-12


def summarise(distances: np.ndarray, grams: np.ndarray) -> dict[str, Any]:
    """Each statistic is a number, or a few of them."""
    radii = geometry.squared_lengths(grams)[:, -1]
    grams = grams / radii[:, None, None]
    outer, inner = _about_the_mean(grams), _about_the_mean(grams[:, :_NUM_INNER, :_NUM_INNER])
    cosines = _cosines(outer)
    by_angles = 1 / _variance(cosines).mean()  # In d dimensions, a cosine's variance is 1 / d.
    by_neighbourhood = {
        "cosine_variance": np.log(_variance(cosines) * by_angles),
        "inner_cosine_variance": np.log(_variance(_cosines(inner)) * by_angles),
        **_skew_and_kurtosis(cosines),
        **_placement(outer, by_angles),
    }
    ranks = _centred_ranks(radii)
    return {
        "log_by_angles": np.log(by_angles),
        "tied_share": geometry.tied_share(distances),
        "distance_growth": _growth(distances, by_angles),
        "density_spread": _unevenness(distances, by_angles),
        # The trend runs from the densest neighbourhoods to the sparsest.
        **{
            name: [values.mean(), np.log(values.std() + 0.01), np.mean(values * ranks)]
            for name, values in by_neighbourhood.items()
        },
        "spectrum": _spectrum(outer),
        "inner_spectrum": _spectrum(inner),
        **chain_statistics(outer),
    }


def local_by_angles(grams: np.ndarray) -> np.ndarray:
    """One over the variance of the cosines, in each neighbourhood."""
    return 1 / _variance(_cosines(_about_the_mean(grams / grams[:, -1:, -1:])))


def _about_the_mean(grams: np.ndarray) -> np.ndarray:
    """The products of a point and its neighbours, the point first, about the mean of them all."""
    count, k, _ = grams.shape
    with_centre = np.zeros((count, k + 1, k + 1))
    with_centre[:, 1:, 1:] = grams
    return geometry.centred(with_centre)


def _cosines(grams: np.ndarray) -> np.ndarray:
    """The cosines between the vectors, less their mean."""
    floor = _TINY * geometry.squared_lengths(grams).max(axis=1, keepdims=True)
    cosines = geometry.pairs(grams) / (geometry.length_products(grams) + floor + _TINY**2)
    return cosines - cosines.mean(axis=1, keepdims=True)


def _variance(cosines: np.ndarray) -> np.ndarray:
    return np.mean(cosines**2, axis=1) + _TINY


def _skew_and_kurtosis(cosines: np.ndarray) -> dict[str, np.ndarray]:
    scores = cosines / np.sqrt(_variance(cosines))[:, None]
    squares = scores**2
    return {
        "cosine_skew": np.mean(squares * scores, axis=1),
        "cosine_kurtosis": np.log(np.mean(squares**2, axis=1) + 0.1),
    }


def _placement(grams: np.ndarray, dimension: float) -> dict[str, np.ndarray]:
    """Near an edge a point lies off-centre, with its neighbours huddled to one side of it."""
    squared = geometry.squared_lengths(grams)
    own, others = squared[:, 0], squared[:, 1:]
    spread = others.mean(axis=1)
    return {
        "off_centre": np.log(own / spread + 0.01),
        "spread": np.log(spread),
        "shell_thickness": np.log(others.std(axis=1) / spread * np.sqrt(dimension) + 0.01),
    }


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


def _centred_ranks(radii: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2. Rounding keeps radii tied that differ only in their last digits."""
    rounded = np.round(np.log(radii / radii.max()), 5)
    return np.sign(rounded[:, None] - rounded).mean(axis=1) / 2


def _spectrum(grams: np.ndarray) -> np.ndarray:
    """The mean logarithm of each principal direction's share of the variance, largest first."""
    variances = np.maximum(np.linalg.eigvalsh(grams)[:, :0:-1], 0)  # Centring leaves one at zero.
    shares = variances / variances.sum(axis=1, keepdims=True)
    return np.log(shares + _FAINTEST_DIRECTION).mean(axis=0)
