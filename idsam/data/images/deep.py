"""TIFF, PNG and PPM files of more than 8 bits, which Pillow would cut down or refuse."""

import math
from dataclasses import dataclass
from typing import IO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

_Tag = ExifTags.Base
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_AT, _PNG_COLOUR_TYPE_AT, _PNG_HAS_COLOUR = 24, 25, 2
_TIFF_KINDS = {1: "u", 2: "i", 3: "f"}
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA = 1, 2
_SEPARATE_PLANES = 2


@dataclass(frozen=True)
class DeepTiff:
    shape: tuple[int, int, int]  # As stored, and without alpha.
    dtype: np.dtype
    orientation: int
    alpha: int | None
    has_separate_planes: bool
    is_inverted: bool


def deep_tiff(stream: IO[bytes]) -> DeepTiff | None:
    """The first page's description, if this is a grey or RGB TIFF of other values than bytes."""
    if _start(stream, 4) not in TiffImagePlugin.PREFIXES:
        return None
    directory = _first_directory(stream)
    bits = directory.get(_Tag.BitsPerSample, (1,))[0]
    kind = _TIFF_KINDS.get(directory.get(_Tag.SampleFormat, (1,))[0], "u")
    colours = directory.get(_Tag.PhotometricInterpretation, _BLACK_IS_ZERO)
    if (bits <= 8 and kind == "u") or colours not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return None
    height, width = directory[_Tag.ImageLength], directory[_Tag.ImageWidth]
    if Image.MAX_IMAGE_PIXELS and height * width > 2 * Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"it claims {height:,} x {width:,} pixels")
    last_extra = directory.get(_Tag.ExtraSamples, (0,))[-1]
    alpha = last_extra if last_extra in (_PREMULTIPLIED_ALPHA, _PLAIN_ALPHA) else None
    channels = directory.get(_Tag.SamplesPerPixel, 1) - (alpha is not None)
    orientation = directory.get(_Tag.Orientation, 1)
    num_bytes = 2 ** math.ceil(math.log2(bits / 8))  # 12 bits are unpacked into 16.
    return DeepTiff(
        shape=(height, width, channels),
        dtype=np.dtype(f"{kind}{num_bytes}"),
        orientation=orientation if orientation in range(1, 9) else 1,
        alpha=alpha,
        has_separate_planes=directory.get(_Tag.PlanarConfiguration) == _SEPARATE_PLANES,
        is_inverted=colours == _WHITE_IS_ZERO and kind == "u",
    )


def decode_tiff(stream: IO[bytes], tiff: DeepTiff) -> np.ndarray:
    stream.seek(0)
    values = imagecodecs.tiff_decode(stream.read(), index=0)
    if tiff.has_separate_planes and values.ndim == 3:
        values = np.moveaxis(values, 0, 2)
    values = values.reshape(*tiff.shape[:2], -1)
    if not np.isfinite(values).all():
        raise ValueError("it holds a NaN or an infinity")
    if tiff.is_inverted:
        values = np.iinfo(values.dtype).max - values
    return _on_white(values, tiff.alpha == _PREMULTIPLIED_ALPHA) if tiff.alpha else values


def is_deep_png(stream: IO[bytes]) -> bool:
    start = _start(stream, _PNG_DEPTH_AT + 1)
    return start.startswith(_PNG_SIGNATURE) and start[_PNG_DEPTH_AT] == 16


def is_grey_png(stream: IO[bytes]) -> bool:
    return not _start(stream, _PNG_COLOUR_TYPE_AT + 1)[_PNG_COLOUR_TYPE_AT] & _PNG_HAS_COLOUR


def decode_png(stream: IO[bytes]) -> np.ndarray:
    stream.seek(0)
    values = np.atleast_3d(imagecodecs.png_decode(stream.read()))
    has_alpha = values.shape[2] in (2, 4)
    return _on_white(values, is_premultiplied=False) if has_alpha else values


def is_deep_ppm(picture: ImageFile.ImageFile) -> bool:
    """Pillow keeps 16 bits of grey, but not of colour."""
    return picture.format == "PPM" and picture.mode == "RGB" and _ppm_white(picture) > 255


def decode_ppm(picture: ImageFile.ImageFile, stream: IO[bytes]) -> np.ndarray:
    """The file's own white becomes 65535, as Pillow does it for grey."""
    stream.seek(picture.tile[0].offset)
    values = np.frombuffer(stream.read(), ">u2", picture.height * picture.width * 3)
    scaled = np.rint(values * (65535 / _ppm_white(picture))).astype(np.uint16)
    return scaled.reshape(picture.height, picture.width, 3)


def _ppm_white(picture: ImageFile.ImageFile) -> int:
    codec, _, _, arguments = picture.tile[0]
    return arguments[-1] if codec == "ppm" and isinstance(arguments, tuple) else 255


def _first_directory(tiff: IO[bytes]) -> TiffImagePlugin.ImageFileDirectory_v2:
    start = _start(tiff, 16)
    # Pillow knows BigTIFF only by its little-endian mark, and takes the byte order apart.
    header = b"II+\0" + start[4:] if b"+" in start[:4] else start[:8]
    directory = TiffImagePlugin.ImageFileDirectory_v2(header, prefix=start[:2])
    tiff.seek(directory.next)
    directory.load(tiff)
    return directory


def _start(stream: IO[bytes], size: int) -> bytes:
    stream.seek(0)
    return stream.read(size)


def _on_white(values: np.ndarray, is_premultiplied: bool) -> np.ndarray:
    """Colours with alpha as their last channel, over the white of their type."""
    colours, alpha = values[..., :-1], values[..., -1:]
    if alpha.min() == alpha.max():  # An unused channel, whichever number it was filled with.
        return colours
    white = 1.0 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    opacity = (alpha / white).clip(0, 1)
    shown = colours * (1 if is_premultiplied else opacity) + white * (1 - opacity)
    return (shown if values.dtype.kind == "f" else np.rint(shown)).astype(values.dtype)
