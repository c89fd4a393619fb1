"""The preprocessor of pictures."""

import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, take
from idsam.data.images.pictures import Pictures
from idsam.data.images.value_range import (
    BYTE,
    ValueRange,
    measure_extent,
    outlier_limits,
    range_sample,
    settle_range,
    statistics_sample,
)
from idsam.data.preprocessing.protocol import Scaling
from idsam.data.preprocessing.range_matching import (
    Conversion,
    Trained,
    find_conversion,
    warn_of_other_contrast,
)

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
        return cls.in_range(examples, rows, value_range, outlier_limits(value_range))

    @classmethod
    def in_range(
        cls, examples: Rows, rows: np.ndarray, value_range: ValueRange, limits: ValueRange
    ) -> Self:
        """Statistics from an even sample of `rows`, whose values are clipped to `limits`."""
        means, variances, counts = [], [], []
        for _, block in blocks(examples, statistics_sample(examples, rows), "Measuring pixels"):
            by_channel = np.ascontiguousarray(block.reshape(-1, block.shape[-1]).T, np.float64)
            values = by_channel.clip(*limits)
            means.append(values.mean(axis=1))
            variances.append(values.var(axis=1))
            counts.append(len(block))
        mean = np.average(means, axis=0, weights=counts)
        variance_between_blocks = (means - mean) ** 2
        std = np.sqrt(np.average(variances + variance_between_blocks, axis=0, weights=counts))
        black, gain = value_range.black, BYTE.span / value_range.span
        levels_std = np.where(std * gain > 1e-6, std * gain, 1.0)  # A constant channel stays at 0.
        return cls(black, gain, ((mean - black) * gain).tolist(), levels_std.tolist())

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**record)

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.black, self.gain, self.mean, self.std)

    @property
    def value_range(self) -> ValueRange:
        return ValueRange(self.black, self.black + BYTE.span / self.gain)

    def prepare(self, examples: Rows, name: str) -> Rows:
        """The examples in the trained range, with far outliers clipped. Nothing is copied."""
        sample = range_sample(examples, np.arange(len(examples)))
        extent, trained = measure_extent(examples, sample), self._trained
        conversion = find_conversion(extent, examples.dtype, trained, name)
        if conversion is None:
            prepared = _clipped(examples, self.value_range, name)
        else:
            log.info("%s: values in %s are converted to the trained range, %s", name, *conversion)
            prepared = _converted(_clipped(examples, conversion.given, name), conversion)
        found = self.in_range(prepared, sample, self.value_range, outlier_limits(self.value_range))
        warn_of_other_contrast(sum(found.std) / sum(self.std), extent, trained, name)
        return prepared

    @property
    def _trained(self) -> Trained:
        mean, std = np.mean(self.mean) / self.gain + self.black, np.mean(self.std) / self.gain
        return Trained(self.value_range, float(mean), float(std))


def without_far_outliers(examples: Rows, name: str) -> Rows:
    """A set as training on it would prepare it, with no need for its statistics."""
    if examples.dtype == np.uint8:
        return examples
    return _clipped(examples, settle_range(examples, np.arange(len(examples))), name)


@dataclass(frozen=True)
class _AdjustedRows:
    source: Rows
    adjust: Callable[[np.ndarray], np.ndarray]
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        return self.adjust(take(self.source, indices)).astype(self.dtype, copy=False)


def _adjusted(examples: Rows, adjust: Callable[[np.ndarray], np.ndarray], dtype: np.dtype) -> Rows:
    if isinstance(examples, Pictures):
        earlier = examples.adjust
        return dataclasses.replace(examples, adjust=lambda x: adjust(earlier(x)), dtype=dtype)
    return _AdjustedRows(examples, adjust, dtype)


def _converted(examples: Rows, conversion: Conversion) -> Rows:
    given, target = conversion
    return _adjusted(examples, lambda x: given.convert(x, target), np.dtype(np.float32))


def _clipped(examples: Rows, value_range: ValueRange, name: str) -> Rows:
    if examples.dtype == np.uint8 and value_range == BYTE:
        return examples
    limits = outlier_limits(value_range)
    has_outliers = _report_outliers(examples, limits, name)
    if has_outliers or isinstance(examples, Pictures):  # Of those, only a sample was seen.
        return _adjusted(examples, lambda x: x.clip(*limits), examples.dtype.newbyteorder("="))
    return examples


def _report_outliers(examples: Rows, limits: ValueRange, name: str) -> bool:
    """Whether any value is past the limits, with a warning if so. NaN is refused on the way."""
    rows = np.arange(len(examples))
    if isinstance(examples, Pictures):
        rows = statistics_sample(examples, rows)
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
    return bool(outlying)
