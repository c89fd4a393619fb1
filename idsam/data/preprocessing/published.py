"""The preprocessor of a pretrained model's pictures."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from idsam.common.arrays import Rows
from idsam.data.images.value_range import BYTE
from idsam.data.preprocessing.pixels import Pixels
from idsam.data.preprocessing.protocol import Scaling


@dataclass(frozen=True)
class PublishedPixels:
    """The value range is the training pictures'. The statistics are those of the model's makers."""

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

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls(Pixels.from_record(record["pixels"]), record["mean"], record["std"])

    @property
    def scaling(self) -> Scaling:
        return self.pixels.scaling._replace(mean=self.mean, std=self.std)

    def prepare(self, examples: Rows, name: str) -> Rows:
        if examples.dtype == np.uint8 and self.pixels.value_range == BYTE:
            return examples
        return self.pixels.prepare(examples, name)
