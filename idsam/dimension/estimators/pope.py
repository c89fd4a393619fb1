"""(k - 2) / mean(S): the form in Pope et al.'s code, and behind the thesis's Table 1."""

import dataclasses

from idsam.dimension.estimators import mle
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits, ratio
from idsam.dimension.geometry import log_ratio_sums

TRAITS = Traits(smallest_k=3)


def fit(nearest: Nearest) -> Fit:
    value = ratio(nearest.k - 2, log_ratio_sums(nearest.distances).mean())
    return dataclasses.replace(mle.fit(nearest), value=value)
