"""The preprocessor that models of format 1 are migrated to."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsam.common.arrays import Rows
from idsam.data.images.decoding import Picture, decode
from idsam.data.images.pictures import Pictures
from idsam.data.preprocessing.pixels import Pixels


@dataclass(frozen=True)
class BytePixels(Pixels):
    """For a model that learnt from files cut to 8 bits one by one, without colour profiles."""

    def prepare(self, examples: Rows, name: str) -> Rows:
        if isinstance(examples, Pictures) and (paths := examples.paths):
            examples = dataclasses.replace(
                examples, picture=lambda row: _as_bytes(paths[row]), dtype=np.dtype(np.uint8)
            )
        return super().prepare(examples, name)


def _as_bytes(path: Path) -> Picture:
    picture = decode(path, str(path), in_srgb=False)
    if not isinstance(picture, np.ndarray):
        return picture
    white_of_floats = 1 if picture.max() <= 1 else 255
    white = white_of_floats if picture.dtype.kind == "f" else 65535
    return np.rint(picture * (255 / white)).clip(0, 255).astype(np.uint8)
