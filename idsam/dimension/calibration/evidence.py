"""What speaks for each candidate dimension: the networks' inputs, by name.

Every candidate is described in the same terms, such as the drop in variance just past that many
axes. So what the networks learn of one dimension serves for all.
"""

from typing import Any, NamedTuple

import numpy as np

from idsam.dimension.calibration.scales import WIDE
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import Views

# A candidate stands for the whole numbers from its edge up to the next.
EDGES: np.ndarray = np.concatenate(
    [np.arange(1, 36), np.geomspace(36, 120, 16), np.geomspace(135, 1200, 16)]
).round()
CANDIDATES: np.ndarray = (EDGES[:-1] + EDGES[1:] - 1) / 2
_SHOWN_AXES = np.array([1, 2, 3, 4, 6, 9, 14, 22, 32, 64]) - 1

Features = dict[str, np.ndarray]  # The last axis of each runs over its terms.


class Evidence(NamedTuple):
    """Any leading axes of the views come first."""

    of_scale: Any  # (scales, terms)
    by_candidate: Any  # (scales, candidates, terms)
    of_whole: Any  # (candidates, terms)


def features_of(views: Views) -> Evidence:
    """The three tables of named features."""
    return Evidence(_of_scale(views), _by_candidate(views), _about_candidates(views.whole))


def evidence_of(views: Views) -> Evidence:
    """Each table's features, side by side in its order."""
    return Evidence(*map(_joined, features_of(views)))


def variance_beyond(views: Views) -> np.ndarray:
    """For each candidate, the share of the whole's variance that lies past that many axes."""
    shares = np.exp(_with_shares(views.whole)[..., 0])
    return (1 - _at(np.cumsum(shares, axis=-1), 0)).clip(0)


def _of_scale(views: Views) -> Features:
    log_radii = np.log(views.radii / views.radii[..., -1:])
    steps = np.gradient(log_radii, axis=-1).clip(0) * views.mle
    shown = np.moveaxis(_with_shares(views.profiles)[..., _SHOWN_AXES, :], -1, 0)
    names = "axis_shares", "axis_bends", "axis_outwardness", "axis_kurtosis"
    return {
        **dict(sorted(views.statistics.items())),  # In one order, however they were stored.
        **dict(zip(names, shown, strict=True)),
        "radius": _terms(log_radii.clip(-8), np.log(steps + 0.05)),
    }


def _by_candidate(views: Views) -> Features:
    # Noise stays as it is from scale to scale. The shape grows, and its curvature grows faster.
    log_variances = np.concatenate([views.profiles, views.whole[..., None, :, :]], axis=-3)[..., 0]
    growth = np.diff(log_variances, axis=-2).clip(-3, 6)
    narrow = views.statistics["spectrum"]
    return {
        **_about_candidates(views.profiles),
        "variance_growth": _terms(_at(growth, 0), _at(growth, 1)),
        "narrow_drop": _terms(_at(narrow, 0) - _at(narrow, 1), _at(narrow, 1)),
        "against_angles": _closeness(views.by_angles),
        "against_mle": _closeness(views.mle),
        "candidate": _terms(
            np.log(CANDIDATES), CANDIDATES >= NUM_NEIGHBOURS, CANDIDATES >= WIDE - 1
        ),
    }


def _about_candidates(profiles: np.ndarray) -> Features:
    """The last axis that a candidate counts, against those before and after it."""
    shares, bends, outwardness, kurtosis = np.moveaxis(_with_shares(profiles), -1, 0)
    drops = [_at(shares, step) - _at(shares, step + 1) for step in (-1, 0, 1, 2)]
    # Sampling alone makes the first few drops large, and the later ones small.
    usual = np.log(EDGES[1:] / EDGES[:-1]) ** 0.5 / 4
    beyond = _at(np.log(np.cumsum(np.exp(shares[..., ::-1]), axis=-1)[..., ::-1]), 1)
    return {
        "drops": _terms(*(np.log(drop / usual + 0.3) for drop in drops)),
        "slopes": _terms(
            np.log(_at(shares, -4) - _at(shares, 0) + 0.1),
            np.log(_at(shares, 1) - _at(shares, 5) + 0.1),
            np.log(shares[..., :1] - _at(shares, 0) + 0.3),
        ),
        "variance_left": _terms(_at(shares, 1), beyond, beyond - _at(shares, 1)),
        "bends": _terms(
            _at(np.cumsum(bends, axis=-1), 0).clip(-2, 6),
            *(_at(bends, step) for step in (-1, 0, 1, 2)),
        ),
        "outwardness": _terms(_at(outwardness, 0), _at(outwardness, 1)),
        "kurtosis": _terms(_at(kurtosis, 0), _at(kurtosis, 1)),
    }


def _with_shares(profiles: np.ndarray) -> np.ndarray:
    """With each variance as a share of their sum, so that the data's unit does not matter."""
    below_first = profiles[..., :1] - profiles[..., :1, :1]
    shares = below_first - np.log(np.exp(below_first).sum(axis=-2, keepdims=True))
    return np.concatenate([shares, profiles[..., 1:]], axis=-1)


def _at(by_axis: np.ndarray, step: int) -> np.ndarray:
    """For each candidate, the value at the last axis of the candidate so many steps on."""
    edges = EDGES[np.clip(np.arange(len(CANDIDATES)) + step, 0, len(CANDIDATES))]
    return by_axis[..., np.minimum(edges.astype(int), by_axis.shape[-1]) - 1]


def _closeness(estimates: np.ndarray) -> np.ndarray:
    """Of each candidate to a first estimate, roughly and finely."""
    log_ratios = np.log(CANDIDATES / estimates[..., None])
    return _terms(np.tanh(log_ratios), np.tanh(log_ratios / 0.15))


def _terms(*terms: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


def _joined(features: Features) -> np.ndarray:
    leading = np.broadcast_shapes(*(each.shape[:-1] for each in features.values()))
    full = [np.broadcast_to(each, (*leading, each.shape[-1])) for each in features.values()]
    return np.concatenate(full, axis=-1, dtype=np.float32)
