"""The dimension of the simulated shapes, clean or noisy, that look most like the data.

Noise and near-copies rule the smallest scales, and curvature the largest. Each scale gets an
estimate of its own, which shows how far the answer holds.
"""

import itertools

import numpy as np

from idsam.dimension.calibration import network
from idsam.dimension.calibration.evidence import evidence_of
from idsam.dimension.calibration.folding import narrowed
from idsam.dimension.calibration.network import Verdict, verdict
from idsam.dimension.calibration.scales import Ruler, Thinning, sample_of_whole, thinnings
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import Views, views_of
from idsam.dimension.estimators.protocol import Fit, Nearest, Scale, Traits
from idsam.dimension.geometry import evenly

TRAITS = Traits(fixed_k=NUM_NEIGHBOURS, is_robust=True, needs_coordinates=True)
_POINTS, _VALUES = (2**13, 2**16), 2**28  # The finest scale has fewer points, the wider they are.
_CENTRES, _DISTANCES = 256, 2**23
_AGREEMENT = 1.2  # A scale within this factor of the answer agrees with it.
# By what factor an answer's interval may be wide, if one scale agrees with it, or two, or more.
_VAGUEST = (2.2, 3.2, 4)
_OUTLYING = 10  # Times as far as nine points in ten.
_DISTINCT = 1.25  # Scales whose numbers of points differ by less than this factor are one.


def fit(nearest: Nearest) -> Fit:
    views, scales = look_across_scales(nearest)
    by_scale, jointly = network.probabilities(network.shipped_networks(), evidence_of(views))
    answer = verdict(jointly, nearest.num_features)
    shown = _distinct(scales)
    verdicts = [verdict(by_scale[at], nearest.num_features) for at in shown]
    holds = agreeing_range(verdicts, answer)
    found = (
        Scale(float(views.radii[at]), len(scales[at].kept), *each, float(views.mle[at]), agrees)
        for at, each, agrees in zip(shown, verdicts, holds, strict=True)
    )
    return Fit(answer.value, interval=answer.interval, scales=tuple(found))


def look_across_scales(nearest: Nearest) -> tuple[Views, list[Thinning]]:
    rng = np.random.default_rng(0)
    count = min(nearest.num_candidates, np.clip(_VALUES // nearest.num_features, *_POINTS))
    queries = _representatives(nearest, min(_CENTRES, _DISTANCES // count))
    candidates = np.sort(rng.choice(nearest.num_candidates, count, replace=False))
    points = narrowed(nearest.points(candidates, queries), nearest.max_bytes)
    centres = count + np.arange(len(queries))
    ruler = Ruler(points, centres)
    distances = ruler.between(centres, np.arange(count))
    # What is nearer than a centre's nearest neighbour is the centre itself.
    distances[distances < nearest.distances[queries, :1] / ruler.unit / 2] = np.inf
    # Shuffling by place, and not by row number, makes the rows' order play no part.
    order = rng.permutation(np.argsort(distances[0], kind="stable"))
    order = order[_is_inlier(np.nan_to_num(distances[0, order], posinf=0))]
    scales = thinnings(ruler, distances, order)
    return views_of(points, centres, scales, sample_of_whole(distances, scales)), scales


def agreeing_range(by_scale: list[Verdict], answer: Verdict) -> list[bool]:
    """Marks the longest run of scales that agree with the answer."""
    agrees = [abs(np.log(each.value / answer.value)) <= np.log(_AGREEMENT) for each in by_scale]
    runs = itertools.groupby(range(len(agrees)), agrees.__getitem__)
    longest = max((list(run) for is_agreed, run in runs if is_agreed), key=len, default=[])
    low, high = answer.interval
    is_range = high <= _VAGUEST[min(len(longest), len(_VAGUEST)) - 1] * low
    return [is_range and at in longest for at in range(len(agrees))]


def _representatives(nearest: Nearest, count: int) -> np.ndarray:
    """Queries at even steps from the densest place to the sparsest, whatever the rows' order."""
    by_radius = np.lexsort((nearest.distances[:, 0], nearest.distances[:, -1]))
    by_radius = by_radius[_is_inlier(nearest.distances[by_radius, -1])]
    return by_radius[evenly(min(count, len(by_radius)), len(by_radius))]


def _is_inlier(distances: np.ndarray) -> np.ndarray:
    """One far outlier would make all of a neighbourhood's variance. Enough points always stay."""
    enough = np.sort(distances)[: NUM_NEIGHBOURS + 1].max()
    return distances <= max(_OUTLYING * np.quantile(distances, 0.9), enough)


def _distinct(scales: list[Thinning]) -> list[int]:
    shown = [0]
    for at, scale in enumerate(scales):
        if _DISTINCT * len(scale.kept) <= len(scales[shown[-1]].kept):
            shown.append(at)
    return shown
