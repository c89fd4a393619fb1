"""What speaks for each candidate dimension, as the networks' inputs.

Every candidate is described in the same terms, such as the drop in variance just past that many
axes. So what the networks learn of one dimension serves for all.
"""

from typing import Any, NamedTuple

import numpy as np

from idsam.dimension.calibration.scales import WIDE
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import NUM_AXES, Views

# A candidate stands for the whole numbers from its edge up to the next.
EDGES: np.ndarray = np.concatenate(
    [np.arange(1, 36), np.geomspace(36, 120, 16), np.geomspace(135, 1200, 16)]
).round()
CANDIDATES: np.ndarray = (EDGES[:-1] + EDGES[1:] - 1) / 2
_SHOWN_AXES = np.array([1, 2, 3, 4, 6, 9, 14, 22, 32, 64]) - 1


class Evidence(NamedTuple):
    """Any leading axes of the views come first."""

    of_scale: Any  # (scales, terms)
    by_candidate: Any  # (scales, candidates, terms)
    of_whole: Any  # (candidates, terms)


def evidence_of(views: Views) -> Evidence:
    local, whole = views.profiles[..., :-1, :, :], views.profiles[..., -1, :, :]
    log_variances = views.profiles[..., 0]
    # Noise stays as it is from scale to scale. The shape grows, and its curvature grows faster.
    growth = np.diff(log_variances, axis=-2).clip(-3, 6)
    log_radii = np.log(views.radii / views.radii[..., -1:])
    shown = _with_shares(local)[..., _SHOWN_AXES, :].reshape(*log_radii.shape, -1)
    steps = np.log(np.gradient(log_radii, axis=-1).clip(0) * views.mle + 0.05)
    of_scale = [views.statistics, shown, np.stack([log_radii.clip(-8), steps], axis=-1)]

    # The spectrum of 20 neighbours. After it come that of the inner nine, and `is_merged`.
    narrow = views.statistics[..., -NUM_NEIGHBOURS - 10 : -10][..., ::-1]
    by_candidate = [
        *_about_candidates(local),
        _at(growth, 0),
        _at(growth, 1),
        _at(narrow, 0) - _at(narrow, 1),
        _at(narrow, 1),
        *(_closeness(each, width) for each in (views.by_angles, views.mle) for width in (1, 0.15)),
        np.log(CANDIDATES),
        CANDIDATES >= NUM_NEIGHBOURS,
        CANDIDATES >= WIDE - 1,
    ]
    return Evidence(
        np.concatenate(of_scale, axis=-1, dtype=np.float32),
        _stacked(by_candidate),
        _stacked(_about_candidates(whole)),
    )


def _about_candidates(profiles: np.ndarray) -> list[np.ndarray]:
    """The last axis that a candidate counts, against those before and after it."""
    shares, bends, outwards, kurtosis = np.moveaxis(_with_shares(profiles), -1, 0)
    drops = [_at(shares, step) - _at(shares, step + 1) for step in (-1, 0, 1, 2)]
    # Sampling alone makes the first few drops large, and the later ones small.
    usual = np.log(EDGES[1:] / EDGES[:-1]) ** 0.5 / 4
    beyond = np.cumsum(np.exp(shares[..., ::-1]), axis=-1)[..., ::-1]
    return [
        *(np.log(drop / usual + 0.3) for drop in drops),
        np.log(_at(shares, -4) - _at(shares, 0) + 0.1),
        np.log(_at(shares, 1) - _at(shares, 5) + 0.1),
        np.log(shares[..., :1] - _at(shares, 0) + 0.3),
        _at(shares, 1),
        _at(np.log(beyond), 1),
        _at(np.log(beyond), 1) - _at(shares, 1),
        _at(np.cumsum(bends, axis=-1), 0).clip(-2, 6),
        *(_at(bends, step) for step in (-1, 0, 1, 2)),
        *(_at(values, step) for values in (outwards, kurtosis) for step in (0, 1)),
    ]


def _with_shares(profiles: np.ndarray) -> np.ndarray:
    """With each variance as a share of their sum, so that the data's unit does not matter."""
    below_first = profiles[..., :1] - profiles[..., :1, :1]
    shares = below_first - np.log(np.exp(below_first).sum(axis=-2, keepdims=True))
    return np.concatenate([shares, profiles[..., 1:]], axis=-1)


def _at(by_axis: np.ndarray, step: int) -> np.ndarray:
    """For each candidate, the value at the last axis of the candidate so many steps on."""
    edges = EDGES[np.clip(np.arange(len(CANDIDATES)) + step, 0, len(CANDIDATES))]
    return by_axis[..., np.minimum(edges.astype(int), min(by_axis.shape[-1], NUM_AXES)) - 1]


def _closeness(estimates: np.ndarray, width: float) -> np.ndarray:
    return np.tanh(np.log(CANDIDATES / estimates[..., None]) / width)


def _stacked(terms: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*terms), axis=-1, dtype=np.float32)
