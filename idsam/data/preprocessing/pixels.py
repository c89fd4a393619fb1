"""The data's own pixel statistics, and its identity."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, row_size

_SAMPLE_VALUES = 2**27
_FINGERPRINT_VALUES = 2**28


class PixelStats(NamedTuple):
    """`(value - black) * gain` is a level from 0 to 255; `mean` and `std` are of those levels."""

    black: Any
    gain: Any
    mean: Any
    std: Any


def measure_pixels(examples: Rows, rows: np.ndarray) -> PixelStats:
    """Statistics by channel, from an even sample of `rows`."""
    sample = rows[:: 1 + len(rows) * row_size(examples) // _SAMPLE_VALUES]
    low, high, means, variances, counts = np.inf, -np.inf, [], [], []
    for _, block in blocks(examples, sample, "Measuring pixels"):
        values = np.ascontiguousarray(block.reshape(-1, block.shape[-1]).T, np.float64)
        low, high = min(low, values.min()), max(high, values.max())
        means.append(values.mean(axis=1))
        variances.append(values.var(axis=1))
        counts.append(len(block))
    mean = np.average(means, axis=0, weights=counts)
    std = np.sqrt(np.average(variances + (means - mean) ** 2, axis=0, weights=counts))
    if low >= 0 and high <= 255:
        black, gain = 0.0, 255.0 if high <= 1 else 1.0
    else:
        black, gain = float(low), 255 / float(high - low or 255)
    levels_std = np.where(std * gain > 1e-6, std * gain, 1.0)  # A constant channel stays at 0.
    return PixelStats(black, gain, ((mean - black) * gain).tolist(), levels_std.tolist())


def fingerprint(examples: Rows, labels: np.ndarray, *, from_pictures: bool) -> str:
    """A digest of the content, wherever it lies. NaN and infinity are refused on the way.

    Large sets of pictures are slow to decode, so an even sample stands for them.
    """
    rows = np.arange(len(examples))
    if from_pictures:
        rows = rows[:: 1 + len(rows) * row_size(examples) // _FINGERPRINT_VALUES]
    digest = hashlib.sha256(repr(examples.shape).encode() + labels.astype("<i4").tobytes())
    for place, block in blocks(examples, rows, "Checking"):
        check_finite(block, rows[place])
        digest.update(block.data)
    return digest.hexdigest()
