"""What the networks see of a data set: its neighbourhoods' shapes at each scale.

The shipped weights are fitted to these very numbers, so a change here needs a new fit.
"""

from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows
from idsam.dimension import geometry
from idsam.dimension.calibration.scales import WIDE, Thinning
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS, summarise

NUM_AXES = 256  # A profile has this many, whatever the data has.
_CENTRES_PER_WIDE = 8
_AXES_WITH_BENDS = 32
_FAINTEST = 1e-7  # Of a neighbourhood's variance. Rounding to float32 stays below it.


class Views(NamedTuple):
    """Each array's first axis runs over the scales."""

    radii: np.ndarray  # The median distance to the 20th neighbour.
    mle: np.ndarray
    by_angles: np.ndarray
    statistics: np.ndarray
    # (axes, 4) for the wide neighbourhoods, as `_profile` gives it. One more is of the whole.
    profiles: np.ndarray


def views_of(points: Rows, centres: np.ndarray, scales: list[Thinning], whole: np.ndarray) -> Views:
    """`whole` is as `sample_of_whole` gives it."""
    narrow = [_narrow_view(points, centres, scale) for scale in scales]
    profiles = []
    for scale in scales:
        # Among few points, wide neighbourhoods are much the same.
        count = min(-(-len(centres) // _CENTRES_PER_WIDE), 1 + len(scale.kept) ** 2 // WIDE**2 * 2)
        chosen = scale.neighbours[geometry.evenly(count, len(centres))]
        profiles.append(np.mean([_profile(points[members]) for members in chosen], axis=0))
    profiles.append(_profile(points[whole]))
    radii, mle, by_angles, statistics = map(np.array, zip(*narrow, strict=True))
    return Views(radii, mle, by_angles, statistics, np.array(profiles))


def _narrow_view(
    points: Rows, centres: np.ndarray, scale: Thinning
) -> tuple[float, float, float, np.ndarray]:
    members = np.column_stack([centres, scale.neighbours[:, :NUM_NEIGHBOURS]])
    grams = np.concatenate(list(geometry.grams_of(points, members)))
    distances = np.sort(np.sqrt(geometry.squared_lengths(grams)), axis=1)
    summary = summarise(distances, grams, len(scale.kept))
    mle = (NUM_NEIGHBOURS - 1) / max(geometry.log_ratio_sums(distances).mean(), 1e-3)
    statistics = np.append(summary.statistics, scale.is_merged)
    return float(np.median(distances[:, -1])), mle, summary.by_angles, statistics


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
    profile[:, 0] = np.log(np.pad(variances, (0, NUM_AXES))[:NUM_AXES] + floor)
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
