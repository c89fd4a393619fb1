"""Encoded pictures, decoded on demand into arrays of one shape."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions

log = logging.getLogger(__name__)

_MIXED_SIZE_CAP = 224
_UNIFORM_SIZE_CAP = 1024
_GREY_MODES = ("1", "L", "LA", "F", "I", "I;16", "I;16L", "I;16B")

Shape = tuple[int, int, int]
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Pictures:
    """Rows of uint8 pixels. A picture of another size is scaled to cover `shape`, and cropped."""

    picture: Callable[[int], Image.Image]
    count: int
    image_shape: Shape
    crop_share: float = 1.0  # How much of the short side the central crop keeps.
    paths: Sequence[Path] | None = None  # Where each picture is a file of its own.

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count, *self.image_shape)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        rows = np.empty((len(indices), *self.image_shape), np.uint8)
        # Pillow decodes outside the interpreter's lock, which pays only for large pictures.
        with ThreadPoolExecutor(None if self.image_shape[0] > 64 else 1) as pool:
            for place, pixels in enumerate(pool.map(self._central_crop, indices.tolist())):
                rows[place] = pixels
        return rows

    def random_crop(self, index: int, rng: np.random.Generator) -> np.ndarray:
        """ImageNet's training crop: 8 to 100% of the area, at an aspect from 3/4 to 4/3."""
        picture = self.picture(index)
        for _ in range(10):
            area = rng.uniform(0.08, 1) * picture.width * picture.height
            aspect = math.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3)))
            width, height = math.sqrt(area * aspect), math.sqrt(area / aspect)
            if width <= picture.width and height <= picture.height:
                left, top = rng.uniform(0, (picture.width - width, picture.height - height))
                return self._pixels(picture, (left, top, left + width, top + height))
        return self._central_crop(index)

    def _central_crop(self, index: int) -> np.ndarray:
        picture, (height, width, _) = self.picture(index), self.image_shape
        zoom = self.crop_share * min(picture.width / width, picture.height / height)
        left = max(0, picture.width - zoom * width) / 2
        top = max(0, picture.height - zoom * height) / 2
        return self._pixels(picture, (left, top, picture.width - left, picture.height - top))

    def _pixels(self, picture: Image.Image, box: Box) -> np.ndarray:
        height, width, channels = self.image_shape
        picture = picture.convert("L" if channels == 1 else "RGB")
        resized = picture.resize((width, height), Image.Resampling.BICUBIC, box)
        return np.asarray(resized).reshape(self.image_shape)


def decode(file: Any, name: str) -> Image.Image:
    """A picture as a viewer shows it: upright, 8 bits deep, and opaque on white."""
    with _opened(file, name) as stored:
        picture = ImageOps.exif_transpose(stored)
        if picture.mode == "F" or picture.mode.startswith("I"):
            values = np.asarray(picture, np.float64)
            white = 65535 if picture.mode != "F" else 1 if values.max() <= 1 else 255
            return Image.fromarray(np.rint(values * 255 / white).clip(0, 255).astype(np.uint8))
        if picture.has_transparency_data:
            paper = Image.new("RGBA", picture.size, "white")
            return Image.alpha_composite(paper, picture.convert("RGBA"))
        return picture


def stored_shape(file: Any, name: str) -> Shape:
    """A picture's upright shape, from its header."""
    with _opened(file, name) as picture:
        # Asking a PNG for EXIF data that it lacks decodes it. A TIFF's size is already upright.
        has_exif = "exif" in picture.info and picture.format != "TIFF"
        is_sideways = has_exif and picture.getexif().get(ExifTags.Base.Orientation, 1) >= 5
        height, width = picture.size if is_sideways else picture.size[::-1]
        return height, width, 1 if picture.mode in _GREY_MODES else 3


def common_shape(shapes: Sequence[Shape], options: ReadOptions) -> Shape:
    """The one shape that pictures of these shapes are brought to. A change is announced."""
    if options.picture_shape:
        return options.picture_shape
    channels = max(shape[2] for shape in shapes)
    sizes = {shape[:2] for shape in shapes}
    side = options.image_size
    if side is None:
        if len(sizes) == 1 and max(shapes[0][:2]) <= (options.max_image_size or _UNIFORM_SIZE_CAP):
            return (*shapes[0][:2], channels)
        typical = int(np.median([min(shape[:2]) for shape in shapes]))
        side = min(typical, options.max_image_size or _MIXED_SIZE_CAP)
    if sizes != {(side, side)}:
        log.info(
            "Pictures are resized and centre-cropped to %d x %d. p' depends on this size; "
            "--image-size (in a config: data.image_size) changes it.",
            side,
            side,
        )
    return side, side, channels


def from_array(array: Any, image_shape: Shape) -> Pictures:
    """An (n, height, width, channels) array as pictures, so that it can be resized."""
    if array.ndim != 4 or array.dtype != np.uint8 or array.shape[3] not in (1, 3):
        raise InputError(
            f"Only uint8 images with 1 or 3 channels can be resized to {image_shape}, and these "
            f"are {array.dtype} of shape {array.shape[1:]}. Convert or resize them first."
        )
    images = array[..., 0] if array.shape[3] == 1 else array
    return Pictures(lambda row: Image.fromarray(np.array(images[row])), len(array), image_shape)


@contextmanager
def _opened(file: str | IO[bytes], name: str) -> Iterator[Image.Image]:
    try:
        with Image.open(file) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{name} cannot be read as a picture ({error}). Replace or remove it."
        ) from error
