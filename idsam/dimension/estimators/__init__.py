"""The estimators of the intrinsic dimension. A new one is a file here, and a line in `METHODS`."""

import numpy as np

from idsam.common.errors import InputError, check_choice
from idsam.dimension.estimators import (
    calibrated,
    ess,
    gride,
    levina_bickel,
    local_pca,
    mada,
    mind,
    mle,
    mom,
    phd,
    pope,
    tle,
    twonn,
)
from idsam.dimension.estimators.protocol import Estimator

METHODS: dict[str, Estimator] = {
    "mle": mle,
    "pope": pope,
    "levina_bickel": levina_bickel,
    "twonn": twonn,
    "gride": gride,
    "calibrated": calibrated,
    "local_pca": local_pca,
    "ess": ess,
    "tle": tle,
    "mom": mom,
    "mada": mada,
    "mind": mind,
    "phd": phd,
}
BEST_METHOD = "calibrated"  # What `estimate` and `layers` lead with.


def check_method(method: str, k: int) -> None:
    check_choice("The method", method, METHODS)
    smallest = METHODS[method].TRAITS.smallest_k
    if not isinstance(k, int | np.integer) or k < smallest:
        raise InputError(f"k is {k!r}; {method} needs a whole number, at least {smallest}.")
