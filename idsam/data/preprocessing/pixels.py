"""The preprocessor of pictures."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from idsam.common.arrays import Rows, blocks, row_size
from idsam.data.preprocessing.protocol import Scaling

_SAMPLE_VALUES = 2**27


@dataclass(frozen=True)
class Pixels:
    """A set's value range, and its statistics by channel. The fields are `Scaling`'s."""

    black: float
    gain: float
    mean: list[float]
    std: list[float]

    @classmethod
    def fit(cls, examples: Rows, rows: np.ndarray, scale: str | None = None) -> Self:
        return cls(*measure_pixels(examples, rows))

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(**record)

    def prepare(self, examples: Rows, name: str) -> Rows:
        return examples

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.black, self.gain, self.mean, self.std)


def measure_pixels(examples: Rows, rows: np.ndarray) -> Scaling:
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
    return Scaling(black, gain, ((mean - black) * gain).tolist(), levels_std.tolist())
