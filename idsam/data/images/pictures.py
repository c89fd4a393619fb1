"""Pictures, decoded on demand into arrays of one shape."""

import dataclasses
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from idsam.common.arrays import Rows, take
from idsam.common.errors import InputError
from idsam.data.dataset import Modality, ReadOptions
from idsam.data.images.framing import Framing
from idsam.data.images.stored import Picture, Shape

log = logging.getLogger(__name__)

_MIXED_SIZE_CAP = 224
_UNIFORM_SIZE_CAP = 1024
LUMA = np.array([0.299, 0.587, 0.114])  # The weights of Pillow's conversion to grey.
_BICUBIC = Image.Resampling.BICUBIC

Resize = Callable[[Image.Image], Image.Image]


@dataclass(frozen=True)
class Pictures:
    """Rows of pixels. A picture of another size is scaled to cover `image_shape`, and cropped."""

    picture: Callable[[int], Picture]
    count: int
    image_shape: Shape
    crop_share: float = 1.0  # How much of the short side the central crop keeps.
    framing: Resize | None = None  # Takes the place of that crop.
    paths: Sequence[Path] | None = None  # Where each picture is a file of its own.
    conversion: str = ""  # What the other files of a set make of each one's numbers.
    dtype: np.dtype = field(default=np.dtype(np.uint8))
    adjust: Callable[[np.ndarray], np.ndarray] = np.asarray  # The last step, after resizing.
    kept_bytes: int = 0  # So much of what is decoded stays, for pictures that are read again.
    _kept: dict[int, np.ndarray] = field(default_factory=dict, init=False, compare=False)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.count, *self.image_shape)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        rows = np.empty((len(indices), *self.image_shape), self.dtype)
        # Pillow decodes outside the interpreter's lock, which pays only for large pictures.
        with ThreadPoolExecutor(None if self.image_shape[0] > 64 else 1) as pool:
            for place, pixels in enumerate(pool.map(self._kept_crop, indices.tolist())):
                rows[place] = pixels
        return rows

    def subset(self, rows: np.ndarray) -> "Pictures":
        indices = rows.tolist()
        return dataclasses.replace(
            self,
            picture=lambda position: self.picture(indices[position]),
            count=len(indices),
            kept_bytes=0,
            paths=self.paths and [self.paths[index] for index in indices],
        )

    def random_crop(self, index: int, rng: np.random.Generator) -> np.ndarray:
        """ImageNet's training crop: 8 to 100% of the area, at an aspect from 3/4 to 4/3."""
        picture = self.picture(index)
        box = _random_box(*_size(picture), rng)
        if box is None:
            return self._central_crop(index)
        return self._pixels(picture, lambda image: image.resize(self._size, _BICUBIC, box))

    @property
    def _size(self) -> tuple[int, int]:
        height, width, _ = self.image_shape
        return width, height

    def _kept_crop(self, index: int) -> np.ndarray:
        pixels = self._kept[index] if index in self._kept else self._central_crop(index)
        if (len(self._kept) + 1) * pixels.nbytes <= self.kept_bytes:
            self._kept[index] = pixels
        return pixels

    def _central_crop(self, index: int) -> np.ndarray:
        picture, margin = self.picture(index), (1 - self.crop_share) / 2
        if _size(picture) == self._size and not margin:
            return self._pixels(picture, self.framing)
        crop = partial(ImageOps.fit, size=self._size, method=_BICUBIC, bleed=margin)
        return self._pixels(picture, self.framing or crop)

    def _pixels(self, picture: Picture, resize: Resize | None) -> np.ndarray:
        channels = self.image_shape[2]
        if isinstance(picture, np.ndarray) and picture.dtype == "u1" and picture.shape[2] in (1, 3):
            picture = Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)
        if isinstance(picture, np.ndarray):
            pixels = _fitted_array(picture, channels, resize)
        else:
            picture = picture.convert("L" if channels == 1 else "RGB")
            pixels = np.atleast_3d(np.asarray(resize(picture) if resize else picture))
        return self.adjust(pixels).astype(self.dtype, copy=False)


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


def check_channels(name: object, shape: tuple[int, ...], wanted: Shape) -> None:
    """Only grey and colour can be made of each other."""
    if len(shape) != 3 or (shape[2] != wanted[2] and {shape[2], wanted[2]} != {1, 3}):
        found = f"{shape[2]} channels" if len(shape) == 3 else f"the shape {shape}"
        raise InputError(
            f"{name} has {found}, so it cannot be resized to {wanted}. Give pictures of shape "
            f"(height, width, {wanted[2]})."
        )


def from_array(array: Rows, image_shape: Shape) -> Pictures:
    """(n, height, width, channels) rows as pictures that can be resized. Their numbers are kept."""
    if isinstance(array, Pictures):
        return dataclasses.replace(array, image_shape=image_shape)
    check_channels("Each example", array.shape[1:], image_shape)
    dtype = np.dtype(np.float32) if array.dtype == bool else array.dtype.newbyteorder("=")

    def picture(row: int) -> np.ndarray:
        return take(array, np.array([row]))[0].astype(dtype, copy=False)

    return Pictures(picture, len(array), image_shape, dtype=dtype)


def framed(examples: Rows, framing: Framing) -> Pictures:
    """Pictures or arrays in colour, as a pretrained model takes them."""
    if Modality.of(examples.shape[1:]) is not Modality.PICTURES:
        raise InputError("A pretrained model needs pictures, and the data is a table.")
    return dataclasses.replace(from_array(examples, framing.shape), framing=framing)


def _size(picture: Picture) -> tuple[int, int]:
    return (picture.shape[1], picture.shape[0]) if isinstance(picture, np.ndarray) else picture.size


def _random_box(
    full_width: int, full_height: int, rng: np.random.Generator
) -> tuple[float, float, float, float] | None:
    for _ in range(10):
        area = rng.uniform(0.08, 1) * full_width * full_height
        aspect = math.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3)))
        width, height = math.sqrt(area * aspect), math.sqrt(area / aspect)
        if width <= full_width and height <= full_height:
            left, top = rng.uniform(0, (full_width - width, full_height - height))
            return left, top, left + width, top + height
    return None


def _fitted_array(picture: np.ndarray, channels: int, resize: Resize | None) -> np.ndarray:
    """Pillow resizes deep values only as planes of float32, so each channel goes alone."""
    values = picture
    if resize:
        planes = np.moveaxis(picture.astype(np.float32), 2, 0)
        values = np.dstack([np.asarray(resize(Image.fromarray(plane))) for plane in planes])
        values = values.clip(picture.min(), picture.max())  # The filter overshoots at edges.
    if values.shape[2] != channels:
        values = (values @ LUMA)[..., None] if channels == 1 else values.repeat(channels, axis=2)
    was_whole = picture.dtype.kind != "f" and values.dtype.kind == "f"
    return np.rint(values) if was_whole else values
