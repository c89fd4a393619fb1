"""Whether new pictures have the value range that a model was trained on, or which other."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.errors import InputError
from idsam.data.images.value_range import (
    BYTE,
    DEEP,
    SIGNED_UNIT,
    UNIT,
    Extent,
    ValueRange,
    measure_extent,
)

log = logging.getLogger(__name__)

# More than a range's slack, so that the set that settled a range is always found to have it.
_TOLERANCE = 1 / 3


@dataclass(frozen=True)
class Trained:
    """The training pictures, in their own numbers."""

    value_range: ValueRange
    mean: float
    std: float

    @property
    def convention(self) -> ValueRange | None:
        return Extent(self.value_range, self.value_range).convention

    @property
    def is_black_and_white(self) -> bool:
        """Values spread this widely about their mean only if all lie at the range's ends."""
        black, white = self.value_range
        return math.isclose(self.std**2, (self.mean - black) * (white - self.mean), rel_tol=0.02)


def range_of_new(examples: Rows, trained: Trained, name: str) -> tuple[ValueRange, ValueRange]:
    """The range that the examples are in, and the one to bring them to. Often they are one."""
    extent = measure_extent(examples, np.arange(len(examples)))
    own, target = extent.convention, trained.convention
    unchanged = trained.value_range, trained.value_range
    both = f"{name} has values in {extent.overall}, and the model is trained on {unchanged[0]}"
    refusal = InputError(f"{both}. Scale them as the training pictures were scaled.")

    if extent.overall == (0, 0) and target != SIGNED_UNIT:
        return unchanged
    are_masks = own == UNIT and (extent.is_of_many or trained.is_black_and_white)
    if examples.dtype == np.uint8 and target and not (are_masks and target == UNIT):
        return unchanged if target == BYTE else (BYTE, target)

    if _overshoots(extent, trained):
        if own is None or target is None or own == target:
            raise refusal
        if own not in DEEP or extent.is_of_many:
            return own, target
        # A few deep pictures do not show how many bits they use.
        if target in DEEP:
            raise refusal
        if own != DEEP[-1]:
            log.warning("%s. They are taken as %s; if they are %s, scale them", both, DEEP[-1], own)
        return DEEP[-1], target

    if (own and own == target) or not _falls_short(extent, trained):
        return unchanged
    # Darkness alone may be chance. Fractions where whole levels were learnt are not.
    has_fractions = own in (UNIT, SIGNED_UNIT) and not extent.is_whole
    if own and target and (_fills(extent, own) or (has_fractions and target.white > 1)):
        return own, target
    has_other_sign = (extent.overall.black < 0) != (trained.value_range.black < 0)
    if extent.is_of_many and has_other_sign and (own is None or target is None):
        raise refusal
    log.warning("%s. They are left as they are; if their range is another, scale them", both)
    return unchanged


def _overshoots(extent: Extent, trained: Trained) -> bool:
    """Whether most pictures reach well past the trained range."""
    allowed = trained.value_range.widened(_TOLERANCE)
    return extent.typical.black < allowed.black or extent.typical.white > allowed.white


def _falls_short(extent: Extent, trained: Trained) -> bool:
    """Whether no picture gets as bright, or as dark, as the training pictures commonly are."""
    low, high = extent.overall
    black, white = trained.value_range
    if extent.convention == UNIT and white > BYTE.white / 2 and trained.mean + trained.std < 2:
        return False  # The training pictures were no brighter, but for a stray pixel.
    bright = min(white, trained.mean + 3 * trained.std)
    if high - black < (1 - _TOLERANCE) * (bright - black):
        return True
    if trained.convention == SIGNED_UNIT:
        return extent.convention == UNIT
    return black < 0 <= low and low > trained.mean - trained.std / 10


def _fills(extent: Extent, value_range: ValueRange) -> bool:
    """Whether many pictures run over most of a range, which dark ones would do only by chance."""
    share = extent.overall.span / value_range.span
    return extent.is_of_many and 1 - _TOLERANCE <= share <= 1.05
