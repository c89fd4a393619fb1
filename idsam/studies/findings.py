"""Everything that one search says about a data set, as plain values."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from idsam.dimension.estimators import METHODS
from idsam.dimension.intrinsic import warn_of_near_copies, warn_of_ties
from idsam.dimension.neighbourhoods import IntrinsicDimension, Neighbourhoods, find_neighbourhoods
from idsam.neighbours.knn import TooFewPointsError
from idsam.rules.thesis import p_prime

DEFAULT_KS = (3, 5, 10, 20)
_HALVINGS = 4


def describe(
    neighbourhoods: Neighbourhoods, ks: Sequence[int], shape: tuple[int, ...]
) -> dict[str, Any]:
    first, near_copies = neighbourhoods.surveys[0], warn_of_near_copies(neighbourhoods)
    can_calibrate = neighbourhoods.supports(ks[-1], "calibrated")
    calibrated = neighbourhoods.estimate(ks[-1], "calibrated") if can_calibrate else None
    return {
        "num_samples": first.num_samples,
        "num_features": neighbourhoods.num_features,
        "num_duplicates": first.num_duplicates,
        "num_queries": len(first.queries),
        "shape": list(shape),
        "metric": first.plan.metric,
        "num_reference": len(first.parts[0]) if first.has_reference else None,
        "calibrated": calibrated.value if calibrated else None,
        "calibrated_interval": calibrated.interval if calibrated else None,
        "tied_share": warn_of_ties(neighbourhoods),
        "twonn": neighbourhoods.estimate(2, "twonn").value,
        "near_copies": dataclasses.asdict(near_copies) if near_copies else None,
        "estimates": [_at_k(neighbourhoods, k, shape) for k in ks],
    }


def side_by_side(results: Sequence[IntrinsicDimension]) -> list[dict[str, Any]]:
    return [
        {
            "method": each.method,
            "k": METHODS[each.method].TRAITS.fixed_k or each.k,
            "value": each.value,
            "interval": each.interval,
        }
        for each in results
    ]


def estimates_by_size(x: Any, whole: IntrinsicDimension, **search: Any) -> list[IntrinsicDimension]:
    """`whole`'s estimate again from a half, a quarter and so on, smallest sample first."""
    results = [whole]
    for halvings in range(1, _HALVINGS + 1):
        search.update(max_samples=max(2, whole.num_samples >> halvings), repeats=1)
        try:
            found = find_neighbourhoods(x, whole.k, **search)
        except TooFewPointsError:
            break
        results.append(found.estimate(whole.k, whole.method))
    return results[::-1]


def _at_k(neighbourhoods: Neighbourhoods, k: int, shape: tuple[int, ...]) -> dict[str, Any]:
    mle = neighbourhoods.estimate(k, "mle")
    pope = neighbourhoods.estimate(k, "pope") if k >= 3 else None
    rule = None
    # The rule and its evidence are for the Euclidean neighbours within one set.
    if pope and math.isfinite(pope.value) and neighbourhoods.surveys[0].is_plain:
        rule = p_prime(pope.value, shape)
    return {
        "k": k,
        "mle": mle.value,
        "mle_interval": mle.interval,
        "pope": pope.value if pope else None,
        "pope_interval": pope.interval if pope else None,
        "levina_bickel": neighbourhoods.estimate(k, "levina_bickel").value,
        "gride": neighbourhoods.estimate(k, "gride").value,
        "p_prime": rule,
        "is_probability": rule is not None and 0 < rule <= 1,
        "samples": [
            {"mle": value, "pope": pope.sample_values[number] if pope else None}
            for number, value in enumerate(mle.sample_values)
        ],
    }
