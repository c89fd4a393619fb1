"""The dimension of the simulated data, clean or noisy, that looks most like the data.

Noise and near-copies rule the smallest scales, and curvature the largest. Each scale gets an
estimate of its own, which shows how far the answer holds. Parts that differ are measured apart.
"""

import dataclasses

import numpy as np

from idsam.dimension import trust
from idsam.dimension.calibration.network import shipped_ensemble
from idsam.dimension.calibration.parts import Part, find_parts, survey_of
from idsam.dimension.calibration.readings import Reading
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.estimators import mle
from idsam.dimension.estimators.protocol import AtScale, Fit, Nearest, Scale, Traits

TRAITS = Traits(fixed_k=NUM_NEIGHBOURS, is_local=True, is_robust=True, needs_coordinates=True)
_MOST_READINGS = 3
_DISTINCT = 1.25  # Scales whose numbers of points differ by less than this factor are one.
_USUAL_SCATTER = 0.3  # Of the levels within one shape, from its edges and its bends.


def fit(nearest: Nearest) -> Fit:
    survey = survey_of(nearest)
    parts = find_parts(nearest, survey)
    local, numbers = np.empty((2, len(nearest.centres)))
    for number, part in enumerate(parts):
        local[part.queries] = _local_values(part, survey.query_levels[part.queries])
        numbers[part.queries] = number
    readings = _readings(parts, len(nearest.centres))
    return Fit(
        readings[0].value,
        local.clip(max=nearest.num_features),
        interval=readings[0].interval,
        scales=_scales(parts[0]),
        readings=readings,
        reason=parts[0].conclusion.reason,
        at_scale=_at_finest_scale(nearest),
        parts=numbers,
        weights_version=shipped_ensemble().version,
    )


def _readings(parts: list[Part], num_queries: int) -> tuple[Reading, ...]:
    """Each part's headline, and then the parts' other readings, as far as there is room."""
    ranked = sorted(
        (rank > 0, number, rank)
        for number, part in enumerate(parts)
        for rank in range(len(part.conclusion.readings))
    )
    return tuple(
        dataclasses.replace(
            parts[number].conclusion.readings[rank],
            share=len(parts[number].queries) / num_queries,
            part=number,
        )
        for _, number, rank in ranked[:_MOST_READINGS]
    )


def _local_values(part: Part, levels: np.ndarray) -> np.ndarray:
    """The part's dimension, times how far each point's level stands out from the part's."""
    headline, offsets = part.conclusion.readings[0], levels - np.median(levels)
    if headline.holds:
        offsets -= offsets.clip(-_USUAL_SCATTER, _USUAL_SCATTER)
        offsets *= part.conclusion.agrees[0]  # Or else the levels measure the noise.
    return headline.value * np.exp(offsets)


def _scales(part: Part) -> tuple[Scale, ...]:
    views, sizes, (_, by_scale, agrees, _) = part.views, part.sizes, part.conclusion
    firsts = [0]
    for at, size in enumerate(sizes):
        if _DISTINCT * size <= sizes[firsts[-1]]:
            firsts.append(at)
    # Of scales that are as good as one, one that agrees is shown.
    shown = [
        max(group, key=agrees.__getitem__) for group in np.split(range(len(sizes)), firsts[1:])
    ]
    radii, mles = views.radii.tolist(), views.mle.tolist()
    return tuple(
        Scale(radii[at], sizes[at], by_scale[at].value, by_scale[at].interval, mles[at], agrees[at])
        for at in shown
    )


def _at_finest_scale(nearest: Nearest) -> AtScale:
    found, distance = mle.fit(nearest), float(np.median(nearest.distances[:, -1]))
    interval = trust.interval(found.value, found.noise)
    return AtScale(found.value, interval, nearest.k, distance, nearest.num_candidates)
