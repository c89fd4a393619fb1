"""Whether new pictures have the value range that a model was trained on, or which other."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idsam.common.errors import InputError
from idsam.data.images.value_range import BYTE, DEEP, SIGNED_UNIT, UNIT, Extent, ValueRange

log = logging.getLogger(__name__)

# More than a range's slack, so that the set that settled a range is always found to have it.
_TOLERANCE = 1 / 3


class Conversion(NamedTuple):
    given: ValueRange
    target: ValueRange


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


def find_conversion(
    extent: Extent, dtype: np.dtype, trained: Trained, name: str
) -> Conversion | None:
    """What brings new pictures to the trained range, or None to leave them as they are."""
    target = trained.convention
    if extent.overall == (0, 0) and target != SIGNED_UNIT:
        return None
    are_masks = extent.convention == UNIT and (extent.is_of_many or trained.is_black_and_white)
    if dtype == np.uint8 and target and not (are_masks and target == UNIT):
        return None if target == BYTE else Conversion(BYTE, target)
    if _overshoots(extent, trained):
        return _from_wider_range(extent, trained, name)
    if (target and extent.convention == target) or not _falls_short(extent, trained):
        return None
    return _from_narrower_range(extent, trained, name)


def warn_of_other_contrast(ratio: float, extent: Extent, trained: Trained, name: str) -> None:
    """A range such as 0..100 hides within a conventional one, and shows only in the contrast.

    `ratio` is the prepared pictures' deviation over that of the training pictures.
    """
    if extent.is_of_many and min(ratio, 1 / ratio) < 1 - _TOLERANCE:
        log.warning(
            "%s. These pictures have %.2g times the contrast of the training pictures; if they "
            "were scaled in another way, scale them alike",
            *(_both_ranges(extent, trained, name), ratio),
        )


def _from_wider_range(extent: Extent, trained: Trained, name: str) -> Conversion:
    own, target = extent.convention, trained.convention
    if own is None or target is None or own == target:
        raise _refusal(extent, trained, name)
    if own not in DEEP or extent.is_of_many:
        return Conversion(own, target)
    # A few deep pictures do not show how many bits they use.
    if target in DEEP:
        raise _refusal(extent, trained, name)
    if own != DEEP[-1]:
        both = _both_ranges(extent, trained, name)
        log.warning("%s. They are taken as %s; if they are %s, scale them", both, DEEP[-1], own)
    return Conversion(DEEP[-1], target)


def _from_narrower_range(extent: Extent, trained: Trained, name: str) -> Conversion | None:
    """Darkness alone may be chance. Fractions where whole levels were learnt are not."""
    own, target = extent.convention, trained.convention
    has_fractions = own in (UNIT, SIGNED_UNIT) and not extent.is_whole
    if own and target and (_fills(extent, own) or (has_fractions and target.white > 1)):
        return Conversion(own, target)
    has_other_sign = (extent.overall.black < 0) != (trained.value_range.black < 0)
    if not extent.is_of_many:  # Many pictures are judged by their contrast.
        both = _both_ranges(extent, trained, name)
        log.warning("%s. They are left as they are; if their range is another, scale them", both)
    elif has_other_sign and (own is None or target is None):
        raise _refusal(extent, trained, name)
    return None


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


def _both_ranges(extent: Extent, trained: Trained, name: str) -> str:
    subject = name[:1].upper() + name[1:] if name.startswith("the ") else name
    return (
        f"{subject} has values in {extent.overall}, and the model is trained on "
        f"{trained.value_range}"
    )


def _refusal(extent: Extent, trained: Trained, name: str) -> InputError:
    both = _both_ranges(extent, trained, name)
    return InputError(f"{both}. Scale them as the training pictures were scaled.")
