"""TIFF, PNG and PPM files of more than 8 bits, which Pillow would cut down or refuse."""

from typing import IO, Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image, ImageFile, TiffImagePlugin
from tifffile import EXTRASAMPLE, PHOTOMETRIC

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_DEPTH_AT, _PNG_COLOUR_TYPE_AT, _PNG_HAS_COLOUR = 24, 25, 2
_PLAIN_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)


def deep_tiff(stream: IO[bytes]) -> Any:
    """The first page, if this is a grey or RGB TIFF of other values than bytes."""
    if _start(stream, 4) not in TiffImagePlugin.PREFIXES:
        return None
    page: Any = tifffile.TiffFile(stream, offset=0).pages.first
    if page.dtype in (np.uint8, bool) or page.photometric not in _PLAIN_COLOURS:
        return None
    height, width, _ = tiff_shape(page)
    if Image.MAX_IMAGE_PIXELS and height * width > 2 * Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"it claims {height:,} x {width:,} pixels")
    return page


def tiff_shape(page: Any) -> tuple[int, int, int]:
    """As stored, and without alpha."""
    return page.imagelength, page.imagewidth, page.samplesperpixel - bool(_alpha(page))


def tiff_orientation(page: Any) -> int:
    number = page.tags.valueof("Orientation")
    return int(number) if number in range(1, 9) else 1


def decode_tiff(page: Any) -> np.ndarray:
    planes, _, height, width, _ = page.shaped
    values = np.dstack(list(page.asarray().reshape(planes, height, width, -1)))
    if not np.isfinite(values).all():
        raise ValueError("it holds a NaN or an infinity")
    is_inverted = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
    if is_inverted and values.dtype.kind == "u":
        values = np.iinfo(values.dtype).max - values
    return _on_white(values, _alpha(page) == EXTRASAMPLE.ASSOCALPHA) if _alpha(page) else values


def _alpha(page: Any) -> int:
    return page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED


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
