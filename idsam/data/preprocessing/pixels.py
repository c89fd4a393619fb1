"""The preprocessors of pictures."""

import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, take
from idsam.data.array_likes import LazyRows
from idsam.data.dataset import even_sample
from idsam.data.images.decoding import decode
from idsam.data.images.pictures import Pictures
from idsam.data.images.range_match import RangeMatch
from idsam.data.images.stored import Picture
from idsam.data.images.value_range import BYTE, ValueRange, measure_extent, settle_range
from idsam.data.preprocessing.protocol import Scaling

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pixels:
    """A set's value range, and its statistics by channel. The fields are `Scaling`'s."""

    black: float
    gain: float
    mean: list[float]
    std: list[float]

    @classmethod
    def fit(cls, examples: Rows, rows: np.ndarray) -> Self:
        value_range = settle_range(examples, rows)
        if value_range != BYTE:
            log.info("The pictures' values are taken to run over %s", value_range)
        return cls.in_range(examples, rows, value_range)

    @classmethod
    def in_range(cls, examples: Rows, rows: np.ndarray, value_range: ValueRange) -> Self:
        """Statistics from an even sample of `rows`, with far outliers clipped."""
        means, variances, counts = [], [], []
        for _, block in blocks(examples, even_sample(examples, rows), "Measuring pixels"):
            by_channel = np.ascontiguousarray(block.reshape(-1, block.shape[-1]).T, np.float64)
            values = by_channel.clip(*value_range.limits)
            means.append(values.mean(axis=1))
            variances.append(values.var(axis=1))
            counts.append(len(block))
        mean = np.average(means, axis=0, weights=counts)
        variance_between_blocks = (means - mean) ** 2
        std = np.sqrt(np.average(variances + variance_between_blocks, axis=0, weights=counts))
        black, gain = value_range.black, BYTE.span / value_range.span
        levels_std = np.where(std * gain > 1e-6, std * gain, 1.0)  # A constant channel stays at 0.
        return cls(black, gain, ((mean - black) * gain).tolist(), levels_std.tolist())

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.black, self.gain, self.mean, self.std)

    @property
    def value_range(self) -> ValueRange:
        return ValueRange(self.black, self.black + BYTE.span / self.gain)

    def prepare(self, examples: Rows, name: str) -> Rows:
        """The examples in the trained range, with far outliers clipped. Nothing is copied."""
        match = self._match(examples, name)
        given, target = match.range_to_convert(examples.dtype), match.target
        prepared = _clipped(examples, given or self.value_range, name)
        if given and target:
            log.info("%s: values in %s are converted to the trained range, %s", name, given, target)
            prepared = _adjusted(prepared, lambda x: given.convert(x, target), np.dtype(np.float32))
        if doubt := self._other_contrast(prepared, match, self.value_range):
            log.warning("%s", doubt)
        return prepared

    def doubt_of_range(self, examples: Rows, name: str) -> str | None:
        """Bytes leave no doubt about their range, however faint the pictures are."""
        if examples.dtype == np.uint8:
            return None
        if not (match := self._match(examples, name)).extent.is_of_many:
            return None
        given = match.range_to_convert(examples.dtype)
        return self._other_contrast(examples, match, given or self.value_range)

    def _match(self, examples: Rows, name: str) -> RangeMatch:
        extent = measure_extent(examples, np.arange(len(examples)))
        mean, std = np.mean(self.mean) / self.gain + self.black, np.mean(self.std) / self.gain
        return RangeMatch(name, extent, self.value_range, mean, std)

    def _other_contrast(self, examples: Rows, match: RangeMatch, own: ValueRange) -> str | None:
        found = self.in_range(examples, match.extent.sample, own)
        return match.other_contrast(sum(found.std) / sum(self.std))


@dataclass(frozen=True)
class PublishedPixels:
    """For a pretrained model: the training pictures' value range, and its makers' statistics."""

    pixels: Pixels
    mean: list[float]  # By channel, of levels from 0 to 255.
    std: list[float]

    @classmethod
    def fit(cls, examples: Rows, rows: np.ndarray, mean: list[float], std: list[float]) -> Self:
        """`mean` and `std` are of values from 0 to 1. Bytes are not even decoded."""
        mean, std = ([BYTE.white * value for value in values] for values in (mean, std))
        are_bytes = examples.dtype == np.uint8
        pixels = Pixels(0.0, 1.0, mean, std) if are_bytes else Pixels.fit(examples, rows)
        return cls(pixels, mean, std)

    @property
    def scaling(self) -> Scaling:
        return self.pixels.scaling._replace(mean=self.mean, std=self.std)

    def prepare(self, examples: Rows, name: str) -> Rows:
        if examples.dtype == np.uint8 and self.pixels.value_range == BYTE:
            return examples
        return self.pixels.prepare(examples, name)

    def doubt_of_range(self, examples: Rows, name: str) -> str | None:
        """Training bytes were not measured, so their contrast is unknown."""
        return None if self.pixels.std == self.std else self.pixels.doubt_of_range(examples, name)


@dataclass(frozen=True)
class BytePixels(Pixels):
    """For a model of format 1, which learnt from files cut to 8 bits, without colour profiles."""

    def prepare(self, examples: Rows, name: str) -> Rows:
        if isinstance(examples, Pictures) and (paths := examples.paths):
            examples = dataclasses.replace(
                examples, picture=lambda row: _as_bytes(paths[row]), dtype=np.dtype(np.uint8)
            )
        return super().prepare(examples, name)

    def doubt_of_range(self, examples: Rows, name: str) -> str | None:
        are_cut_to_bytes = isinstance(examples, Pictures) and examples.paths
        return None if are_cut_to_bytes else super().doubt_of_range(examples, name)


def _as_bytes(path: Path) -> Picture:
    picture = decode(path, str(path), in_srgb=False)
    if not isinstance(picture, np.ndarray):
        return picture
    white_of_floats = 1 if picture.max() <= 1 else 255
    white = white_of_floats if picture.dtype.kind == "f" else 65535
    return np.rint(picture * (255 / white)).clip(0, 255).astype(np.uint8)


def without_far_outliers(examples: Rows, name: str) -> Rows:
    """A set as training on it would prepare it, with no need for its statistics."""
    if examples.dtype == np.uint8:
        return examples
    return _clipped(examples, settle_range(examples, np.arange(len(examples))), name)


def _adjusted(examples: Rows, adjust: Callable[[np.ndarray], np.ndarray], dtype: np.dtype) -> Rows:
    if isinstance(examples, Pictures):
        earlier = examples.adjust
        return dataclasses.replace(examples, adjust=lambda x: adjust(earlier(x)), dtype=dtype)
    return LazyRows(lambda rows: adjust(take(examples, rows)).astype(dtype), examples.shape, dtype)


def _clipped(examples: Rows, value_range: ValueRange, name: str) -> Rows:
    """Far outliers are clipped, with a warning. NaN is refused on the way."""
    if examples.dtype == np.uint8 and value_range == BYTE:
        return examples
    rows, limits = np.arange(len(examples)), value_range.limits
    if isinstance(examples, Pictures):
        rows = even_sample(examples, rows)
    black, white = np.array(limits)  # As float64, since float16 cannot hold every limit.
    outlying: list[int] = []
    for place, block in blocks(examples, rows, "Checking values"):
        check_finite(block, rows[place])
        values = block.reshape(len(block), -1)
        is_outlying = (values.min(axis=1) < black) | (values.max(axis=1) > white)
        outlying += rows[place][is_outlying].tolist()
    if outlying:
        log.warning(
            "%s: values far outside the range are clipped to %s in %d of %d pictures checked, "
            "first in row %d",
            *(name, limits, len(outlying), len(rows), outlying[0]),
        )
    if outlying or isinstance(examples, Pictures):  # Of those, only a sample was seen.
        return _adjusted(examples, lambda x: x.clip(*limits), examples.dtype.newbyteorder("="))
    return examples
