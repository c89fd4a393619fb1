"""MiND (Lombardi et al.): the maximum-likelihood estimate from T_k / T_1 alone."""

from idsam.dimension.estimators.gride import between_ranks
from idsam.dimension.estimators.protocol import Fit, Nearest, Traits

TRAITS = Traits()


def fit(nearest: Nearest) -> Fit:
    return between_ranks(nearest, 1)
