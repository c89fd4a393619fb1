"""What the networks should answer, from the facts about each simulation."""

from typing import NamedTuple

import numpy as np

from experiments.calibration.simulate import Facts
from idsam.dimension.calibration.views import Views

FEW_DIRECTIONS = 40  # Noise that adds no more than these may as well be thin axes.
_HIDDEN_SHARE = 0.2  # A scale at which the shape has less of the variance is ruled by noise.
_MOSTLY, _NEARLY_ALL = 0.6, 0.85


class Labels(NamedTuple):
    """The fields of `Outputs`, as dimensions. They are NaN where the data has none."""

    by_scale: np.ndarray
    shape: np.ndarray
    fine: np.ndarray
    coarse: np.ndarray
    noise_shares: np.ndarray  # That each of the last three sets aside; NaN if unknown.


def labels_of(views: Views, facts: Facts) -> Labels:
    is_inner = facts.own_shares >= _MOSTLY
    by_scale = np.where(is_inner, facts.inner_dimension[:, None], facts.dimension[:, None])
    shape, is_nested = by_scale[:, 0], is_inner[:, 0]

    is_noise_seen = (np.abs(facts.shape_shares[:, 0] - 1) > 0.02) | (facts.noise_share > 0.01)
    is_thickened = is_noise_seen & ~is_nested & (facts.num_directions <= shape + FEW_DIRECTIONS)
    thickened = np.where(is_thickened, np.maximum(facts.num_directions, shape), shape)
    fine = np.where(facts.own_share_of_nearest >= _NEARLY_ALL, facts.inner_dimension, thickened)
    coarse = np.where(np.isnan(facts.num_wide_axes), shape, facts.num_wide_axes)
    coarse = np.where(is_nested & (facts.is_outer_seen > 0), facts.dimension, coarse)

    # Where noise rules, a scale is to say so by giving the noise's dimension.
    of_noise = np.maximum(facts.noise_dimension[:, None], by_scale)
    by_scale = np.where(facts.shape_shares < _HIDDEN_SHARE, of_noise, by_scale)
    looks_thick = views.by_angles > np.sqrt(shape * thickened)[:, None] + 0.25
    by_scale = np.where(looks_thick & (thickened > shape)[:, None], thickened[:, None], by_scale)

    shares = [_noise_past(facts, each) for each in (shape, fine, coarse)]
    shares[2] += np.where(coarse < shape, facts.thin_share * (1 - facts.noise_share), 0)
    shares[2][is_nested] = np.nan
    return Labels(by_scale, shape, fine, coarse, np.stack(shares, axis=1))


def _noise_past(facts: Facts, dimension: np.ndarray) -> np.ndarray:
    """The noise along the shape's own directions is not set aside."""
    return facts.noise_share.clip(0, 1) * (
        1 - dimension / np.maximum(facts.num_directions, dimension)
    )
