"""(k - 1) / mean(S): the pooled maximum-likelihood estimate, the thesis's Eq. 9."""

from idsam.dimension import trust
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits, ratio
from idsam.dimension.geometry import log_ratio_sums

TRAITS = Traits()


def fit(nearest: Nearest) -> Fit:
    value = ratio(nearest.k - 1, log_ratio_sums(nearest.distances).mean())
    noise = trust.relative_error(nearest.distances, nearest.indices, nearest.centres)
    return Fit(value, noise=noise)
