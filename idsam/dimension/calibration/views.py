"""What the networks see of a data set: its neighbourhoods' shapes at each scale.

The shipped weights are fitted to these very numbers, so a change here needs a new fit.
"""

from typing import Any, NamedTuple

import numpy as np

from idsam.common.arrays import Rows
from idsam.dimension import geometry
from idsam.dimension.calibration.scales import WIDE, Thinning
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS, summarise

NUM_AXES = 256  # A profile has this many, whatever the data has.
_CENTRES_PER_WIDE = 10
_AXES_WITH_BENDS = 32
_FAINTEST = 1e-7  # Of a neighbourhood's variance. Rounding to float32 stays below it.


class Views(NamedTuple):
    """The first axis of each array but the last runs over the scales."""

    radii: np.ndarray  # The median distance to the 20th neighbour.
    mle: np.ndarray
    statistics: dict[str, np.ndarray]  # (scales, terms) under each name.
    profiles: np.ndarray  # (scales, axes, 4) of the wide neighbourhoods, as `_profile` gives it.
    whole: np.ndarray  # The profile of points from all over the data.

    @property
    def by_angles(self) -> np.ndarray:
        return np.exp(self.statistics["log_by_angles"][..., 0])


def views_of(points: Rows, centres: np.ndarray, scales: list[Thinning], whole: np.ndarray) -> Views:
    """`whole` is as `sample_of_whole` gives it."""
    radii, mle, summaries = zip(
        *(_narrow_view(points, centres, each) for each in scales), strict=True
    )
    statistics = {
        name: np.array([each[name] for each in summaries], float).reshape(len(scales), -1)
        for name in summaries[0]
    }
    profiles = np.array([_wide_view(points, scale) for scale in scales])
    return Views(np.array(radii), np.array(mle), statistics, profiles, _profile(points[whole]))


def _narrow_view(
    points: Rows, centres: np.ndarray, scale: Thinning
) -> tuple[float, float, dict[str, Any]]:
    members = np.column_stack([centres, scale.neighbours[:, :NUM_NEIGHBOURS]])
    grams = np.concatenate(list(geometry.grams_of(points, members)))
    distances = np.sort(np.sqrt(geometry.squared_lengths(grams)), axis=1)
    mle = (NUM_NEIGHBOURS - 1) / max(geometry.log_ratio_sums(distances).mean(), 1e-3)
    setting = {"log_num_points": np.log(len(scale.kept)), "is_merged": scale.is_merged}
    return float(np.median(distances[:, -1])), mle, setting | summarise(distances, grams)


def _wide_view(points: Rows, scale: Thinning) -> np.ndarray:
    # Among few points, wide neighbourhoods are much the same.
    count = len(scale.neighbours)
    wanted = min(-(-count // _CENTRES_PER_WIDE), 1 + len(scale.kept) ** 2 // WIDE**2 * 2)
    chosen = scale.neighbours[geometry.evenly(wanted, count)]
    return np.mean([_profile(points[members]) for members in chosen], axis=0)


def _profile(rows: np.ndarray) -> np.ndarray:
    """Four numbers for each principal axis of some points, which come nearest first.

    They tell the shape's own directions from curvature and noise: the logarithm of the variance,
    how far the axis is a product of earlier ones, how far it follows the distance from the centre,
    and the logarithm of its kurtosis.
    """
    variances, scores = _principal_axes(rows)
    count, profile = len(rows), np.zeros((NUM_AXES, 4))
    outwards = np.linspace(-(3**0.5), 3**0.5, count)
    floor = _FAINTEST * variances.sum() + np.finfo(float).tiny
    profile[: len(variances), 0] = variances[:NUM_AXES]
    profile[:, 0] = np.log(profile[:, 0] + floor)
    scores = scores[:, variances > floor][:, :NUM_AXES]
    bends = _bends(scores[:, :_AXES_WITH_BENDS].astype(np.float32))
    profile[: len(bends), 1] = np.arcsinh(2 * bends)
    profile[: scores.shape[1], 2] = np.abs(outwards @ scores) / count
    profile[: scores.shape[1], 3] = np.log(np.mean(np.square(scores**2), axis=0) / 3)
    return profile


def _principal_axes(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Their variances, the largest first, and the points' standardised coordinates along them."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    if centred.shape[1] < len(rows):
        squares, axes = np.linalg.eigh(centred.T @ centred)
        scores = centred @ axes / np.sqrt(np.maximum(squares, np.finfo(float).tiny))
    else:
        squares, scores = np.linalg.eigh(centred @ centred.T)
    return np.maximum(squares[::-1], 0) / len(rows), scores[:, ::-1] * len(rows) ** 0.5


def _bends(scores: np.ndarray) -> np.ndarray:
    """For each axis, the sum of its squared covariances with the products of two earlier ones."""
    count, axes = scores.shape
    products = (scores[:, :, None] * scores[:, None, :]).reshape(count, axes * axes)
    moments = (scores.T @ products / count).reshape(axes, axes, axes)
    is_earlier = np.tri(axes, k=-1, dtype=np.float32)
    summed = np.einsum("jab,ja,jb->j", moments**2, is_earlier, is_earlier)
    by_chance = np.sum(scores**2 * (scores**2 @ is_earlier.T) ** 2, axis=0) / count**2
    return summed - by_chance
