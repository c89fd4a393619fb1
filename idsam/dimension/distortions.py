"""Warnings of what distorts an estimate from distances: near-copies and ties."""

import logging

from idsam.dimension import geometry, trust
from idsam.dimension.estimators import METHODS
from idsam.dimension.neighbourhoods import Neighbourhoods

log = logging.getLogger(__name__)

_NOTABLE_TIES = 0.25
_REMEDY_FOR_PICTURES = "Remove re-saved or augmented copies from the data."


def warn_of_distortions(neighbourhoods: Neighbourhoods, method: str) -> None:
    if not METHODS[method].TRAITS.is_robust:
        warn_of_near_copies(neighbourhoods)
        warn_of_ties(neighbourhoods)


def warn_of_near_copies(
    neighbourhoods: Neighbourhoods, prefix: str = ""
) -> trust.NearCopies | None:
    sample = neighbourhoods.samples[0]
    if found := trust.near_copies(sample.distances):
        # Rows that share their categories, or words of one kind, are close without being copies.
        is_pictures = len(sample.parts[0].array.shape) > 2
        log.warning(
            "%s%d points have near-copies%s, which drag mle down: it is %.1f with them and about "
            "%.1f without. %s",
            prefix,
            found.num_points,
            "" if is_pictures else " or close relatives",
            found.mle,
            found.mle_without,
            _REMEDY_FOR_PICTURES if is_pictures else "The method calibrated looks past them.",
        )
    return found


def warn_of_ties(neighbourhoods: Neighbourhoods, prefix: str = "") -> float | None:
    """The share of neighbours that are tied, if it is high enough to distort the estimates."""
    share = geometry.tied_share(neighbourhoods.samples[0].distances)
    if share < _NOTABLE_TIES:
        return None
    log.warning(
        "%s%.0f%% of the neighbours are ties, exactly as far away as the one before. Discrete data "
        "such as ratings or counts does that, and estimates from distances alone can then be far "
        "too high. Use the method calibrated, or add to each value uniform noise one step wide.",
        prefix,
        100 * share,
    )
    return share
