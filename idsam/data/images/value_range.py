"""Which numbers stand for black and white in a set of pictures, and whether new ones agree."""

import logging
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, row_size
from idsam.common.errors import InputError
from idsam.data.dataset import even_sample

log = logging.getLogger(__name__)

# The share of a picture's pixels, and of a set's pictures, that has no say at either end.
_STRAY_SHARE = 0.01
# How far values may pass a conventional range, as shares of their own spread and of white.
_SLACK_BELOW, _SLACK_ABOVE = 0.1, 0.25
# Values that fill less of a range than this would keep under eight of its 256 levels.
_LEAST_FILL = 1 / 32
# Fewer pictures than this may all be dark, or all bright, by chance.
_MANY_PICTURES = 8
_SAMPLE_PICTURES, _SAMPLE_VALUES = 128, 2**22
# More than a range's slack, so that the set that settled a range is always found to have it.
_TOLERANCE = 1 / 3
_REMEDY = "Scale them as the training pictures were scaled."


class ValueRange(NamedTuple):
    black: float
    white: float

    @property
    def span(self) -> float:
        return self.white - self.black

    def __str__(self) -> str:
        return f"{self.black:.6g}..{self.white:.6g}"

    def widened(self, share: float) -> "ValueRange":
        return ValueRange(self.black - share * self.span, self.white + share * self.span)

    @property
    def limits(self) -> "ValueRange":
        """Past these, a value is a far outlier."""
        return self.widened(1)

    def convert(self, values: np.ndarray, target: "ValueRange") -> np.ndarray:
        """The same shades, as numbers of another range."""
        return (values.astype(np.float64) - self.black) * target.span / self.span + target.black


UNIT, SIGNED_UNIT, BYTE = ValueRange(0.0, 1.0), ValueRange(-1.0, 1.0), ValueRange(0.0, 255.0)
_BLANK = ValueRange(0.0, 0.0)
DEEP = tuple(ValueRange(0.0, 2.0**bits - 1) for bits in (10, 12, 14, 16))


@dataclass(frozen=True)
class Extent:
    """Where a set's values lie, once stray pixels and stray pictures are left out."""

    overall: ValueRange
    typical: ValueRange  # Of the median picture.
    is_whole: bool = False  # Whether the values are whole numbers.
    is_of_many: bool = True  # Whether enough pictures show it to rule out chance.
    sample: np.ndarray = field(default_factory=lambda: np.arange(0))  # The rows that show it.

    @property
    def convention(self) -> ValueRange | None:
        """The narrowest conventional range that holds the values, if one does."""
        low, high = self.overall
        if -1 - _SLACK_ABOVE <= low <= -1 + _SLACK_ABOVE and high <= 1 + _SLACK_ABOVE:
            return SIGNED_UNIT
        if low < -_SLACK_BELOW * self.overall.span:
            return None
        holding = (each for each in (UNIT, BYTE, *DEEP) if high <= each.white * (1 + _SLACK_ABOVE))
        narrowest = next(holding, None)
        if narrowest == BYTE and not self.is_whole and high < _LEAST_FILL * BYTE.white:
            return None
        return narrowest


def measure_extent(examples: Rows, rows: np.ndarray) -> Extent:
    """The extent of an even sample of `rows`. Blank pictures fit any range, and are left out."""
    # Up to 128 large pictures, or 1,024 small ones.
    wanted = np.clip(_SAMPLE_VALUES // row_size(examples), _SAMPLE_PICTURES, 8 * _SAMPLE_PICTURES)
    sample, found = rows[:: math.ceil(len(rows) / wanted)], []
    for place, block in blocks(examples, sample, "Finding the value range"):
        check_finite(block, sample[place])
        found += [_picture_extent(picture) for picture in block if picture.any()]
    if not found:
        return Extent(_BLANK, _BLANK, is_whole=True, is_of_many=False, sample=sample)
    lows, highs, are_whole = np.sort(found, axis=0).T.tolist()
    strays = math.ceil(_STRAY_SHARE * len(found)) if len(found) > 2 else 0
    middle = len(found) // 2
    return Extent(
        overall=ValueRange(lows[strays], highs[-1 - strays]),
        typical=ValueRange(lows[middle], highs[middle]),
        is_whole=bool(are_whole[middle]),
        is_of_many=len(found) >= _MANY_PICTURES,
        sample=sample,
    )


def settle_range(examples: Rows, rows: np.ndarray) -> ValueRange:
    """One range for `examples[rows]`: a conventional one, or else their own."""
    extent = measure_extent(examples, rows)
    usual = extent.convention
    is_plain_bytes = extent.is_whole and usual in (UNIT, BYTE)
    if usual and (is_plain_bytes or extent.overall.span >= _LEAST_FILL * usual.span):
        return usual
    fence, sample = extent.overall.limits, even_sample(examples, rows)
    low, high = extent.overall
    for _, block in blocks(examples, sample, "Finding the value range"):
        values = block.astype(np.float64)
        inside = values[(values >= fence.black) & (values <= fence.white)]
        low, high = float(inside.min(initial=low)), float(inside.max(initial=high))
    return ValueRange(low, high if high > low else low + BYTE.span)


def _picture_extent(picture: np.ndarray) -> tuple[float, float, bool]:
    """A picture's lowest and highest value but for stray pixels, and whether its own are whole."""
    values = np.sort(picture.astype(np.float64), axis=None)
    channels = picture.shape[-1]
    # Counting only what is not zero keeps the few strokes of a sparse picture.
    lit = np.count_nonzero(values)
    strays = channels * math.ceil(_STRAY_SHARE * lit / channels)
    is_row_of_features = min(picture.shape[:2]) == 1
    if lit <= 2 * strays or is_row_of_features:
        strays = 0
    fractions = np.count_nonzero(values != np.rint(values))
    return values[strays], values[-1 - strays], bool(fractions <= strays)


@dataclass(frozen=True)
class RangeMatch:
    name: str
    extent: Extent  # Of the new pictures.
    # Of the training pictures, in their own numbers.
    trained: ValueRange
    mean: float
    std: float

    def __str__(self) -> str:
        name = self.name.replace("the", "The", 1) if self.name.startswith("the ") else self.name
        found = f"{name} has values in {self.extent.overall}"
        return f"{found}, and the model is trained on {self.trained}"

    @property
    def target(self) -> ValueRange | None:
        """The conventional range of the training pictures."""
        return Extent(self.trained, self.trained).convention

    def range_to_convert(self, dtype: np.dtype) -> ValueRange | None:
        """The range that the new pictures have in place of `target`, or None to leave them."""
        own, target = self.extent.convention, self.target
        if self.extent.overall == (0, 0) and target != SIGNED_UNIT:
            return None
        are_masks = own == target == UNIT and (self.extent.is_of_many or self._is_two_toned())
        if dtype == np.uint8 and target and not are_masks:
            return None if target == BYTE else BYTE
        typical, allowed = self.extent.typical, self.trained.widened(_TOLERANCE)
        if typical.black < allowed.black or typical.white > allowed.white:
            return self._wider_range(own, target)
        if (target and own == target) or not self._falls_short():
            return None
        return self._narrower_range()

    def warn_of_other_contrast(self, ratio: float) -> None:
        """A range such as 0..100 hides within a conventional one, and shows only in the contrast.

        `ratio` is the prepared pictures' deviation over that of the training pictures.
        """
        if self.extent.is_of_many and min(ratio, 1 / ratio) < 1 - _TOLERANCE:
            log.warning(
                "%s. These pictures have %.2g times the contrast of the training pictures; if they "
                "were scaled in another way, scale them alike",
                *(self, ratio),
            )

    def _wider_range(self, own: ValueRange | None, target: ValueRange | None) -> ValueRange:
        """For pictures of which most reach well past the trained range."""
        # A few deep pictures do not show how many bits they use.
        is_unclear = own in DEEP and not self.extent.is_of_many
        if own is None or target in (None, own) or (is_unclear and target in DEEP):
            raise InputError(f"{self}. {_REMEDY}")
        if is_unclear and own != DEEP[-1]:
            log.warning("%s. They are taken as %s; if they are %s, scale them", self, DEEP[-1], own)
        return DEEP[-1] if is_unclear else own

    def _narrower_range(self) -> ValueRange | None:
        """Darkness alone may be chance. Fractions where whole levels were learnt are not."""
        extent, own, target = self.extent, self.extent.convention, self.target
        if own and target:
            # Many dark pictures would run over most of a range only by chance.
            fills = extent.is_of_many and 1 - _TOLERANCE <= extent.overall.span / own.span <= 1.05
            has_fractions = own in (UNIT, SIGNED_UNIT) and not extent.is_whole
            if fills or (has_fractions and target.white > 1):
                return own
        has_other_sign = (extent.overall.black < 0) != (self.trained.black < 0)
        if not extent.is_of_many:  # Many pictures are judged by their contrast.
            log.warning("%s. They are left as they are; scale them if their range is another", self)
        elif has_other_sign and (own is None or target is None):
            raise InputError(f"{self}. {_REMEDY}")
        return None

    def _falls_short(self) -> bool:
        """Whether no picture gets as bright, or as dark, as the training pictures commonly are."""
        (low, high), (black, white) = self.extent.overall, self.trained
        if self.extent.convention == UNIT and white > BYTE.white / 2 and self.mean + self.std < 2:
            return False  # The training pictures were no brighter, but for a stray pixel.
        bright = min(white, self.mean + 3 * self.std)
        if high - black < (1 - _TOLERANCE) * (bright - black):
            return True
        if self.target == SIGNED_UNIT:
            return self.extent.convention == UNIT
        return black < 0 <= low and low > self.mean - self.std / 10

    def _is_two_toned(self) -> bool:
        """Values spread this widely about their mean only if all lie at the range's ends."""
        black, white = self.trained
        return math.isclose(self.std**2, (self.mean - black) * (white - self.mean), rel_tol=0.02)
