"""One picture file, as a viewer shows it."""

import functools
import io
import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageFile, TiffImagePlugin
from pillow_heif import register_heif_opener
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from idsam.common.errors import InputError

register_heif_opener()

Shape = tuple[int, int, int]
File = Path | IO[bytes]
# Pillow holds 8-bit pictures. Deeper ones are (height, width, channels) arrays.
Picture = Image.Image | np.ndarray
Header = tuple[Shape, np.dtype]

GREY_MODES = ("1", "L", "LA", "F", "I", "I;16", "I;16L", "I;16B")
_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")
# By EXIF's number, the axes to flip. From 5 on, the axes are swapped first.
_FLIPS = {2: (1,), 3: (0, 1), 4: (0,), 5: (), 6: (1,), 7: (0, 1), 8: (0,)}
_PNG_TAIL_BYTES = 2**16
_PLAIN_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)


class _Stored(NamedTuple):
    """A picture as its file holds it, not yet upright. Only `load` decodes it."""

    shape: Shape  # Without alpha.
    dtype: np.dtype
    load: Callable[[], Picture]
    orientation: int = 1


def read_header(file: File, name: str) -> Header:
    """What `decode` will give, found without decoding."""
    with _opened(file, name) as stored:
        return _turned(stored.shape, stored.orientation), stored.dtype


def decode(file: File, name: str, in_srgb: bool = True) -> Picture:
    """A picture upright and opaque on white. 8-bit ones are in sRGB; others keep their numbers."""
    with _opened(file, name, in_srgb) as stored:
        return _upright(stored.load(), stored.orientation)


def as_shown(picture: Image.Image, in_srgb: bool = True) -> Picture:
    """As `decode`, for a picture that is open and upright."""
    if (dtype := _dtype(picture)) != np.uint8:
        return np.atleast_3d(np.asarray(picture, dtype))
    return _opaque(picture, picture.info.get("icc_profile") if in_srgb else None)


@contextmanager
def _opened(file: File, name: str, in_srgb: bool = True) -> Iterator[_Stored]:
    """Whatever goes wrong with the file names it."""
    try:
        with file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
            yield _open_deep_tiff(stream) or _open_with_pillow(stream, in_srgb)
    except Exception as error:  # Decoders raise all kinds on a damaged file.
        cause = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(
            f"{name} cannot be read as a picture ({cause}). Replace or remove it."
        ) from error


def _open_with_pillow(stream: IO[bytes], in_srgb: bool) -> _Stored:
    picture = Image.open(stream)
    deep, orientation = _open_deep(picture, stream), _orientation(picture, stream)
    if deep:
        return deep._replace(orientation=orientation)
    shape = (picture.height, picture.width, 1 if picture.mode in GREY_MODES else 3)
    if picture.format == "TIFF" and ExifTags.Base.Orientation in (tags := picture.getexif()):
        # Pillow turns it while loading. It has turned its size too, but not by XMP's word.
        shape = (tags[ExifTags.Base.ImageLength], tags[ExifTags.Base.ImageWidth], shape[2])
        shape, orientation = _turned(shape, orientation), 1
    return _Stored(shape, _dtype(picture), lambda: as_shown(picture, in_srgb), orientation)


def _dtype(picture: Image.Image) -> np.dtype:
    if picture.mode == "F":
        return np.dtype(np.float32)
    return np.dtype(np.uint16 if picture.mode.startswith("I") else np.uint8)


def _orientation(picture: Image.Image, stream: IO[bytes]) -> int:
    """EXIF's word, or else XMP's. Like a viewer, this passes over metadata that is broken."""
    if picture.format == "HEIF":
        return 1  # Its decoder turns it.
    if picture.format == "PNG" and _has_late_metadata(stream):
        picture.load()
    # A PNG's own `getexif` would decode the picture in search of more.
    with suppress(Exception):
        number = Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 0)
        if number in range(1, 9):
            return int(number)
    xmp = picture.info.get("xmp")
    found = _XMP_ORIENTATION.search(xmp) if isinstance(xmp, bytes) else None
    return int(found[1]) if found else 1


def _has_late_metadata(png: IO[bytes]) -> bool:
    """Some editors put the orientation after the pixels, where only decoding finds it."""
    png.seek(max(0, png.seek(0, os.SEEK_END) - _PNG_TAIL_BYTES))
    tail = png.read()
    return any(mark in tail for mark in (b"eXIf", b"com.adobe.xmp", b"Raw profile type exif"))


def _turned(shape: Shape, orientation: int) -> Shape:
    height, width, channels = shape
    return (width, height, channels) if orientation >= 5 else shape


def _upright(picture: Picture, orientation: int) -> Picture:
    if orientation == 1:
        return picture
    pixels = np.asarray(picture)
    pixels = np.flip(pixels.swapaxes(0, 1) if orientation >= 5 else pixels, _FLIPS[orientation])
    return pixels if isinstance(picture, np.ndarray) else Image.fromarray(pixels)


def _opaque(picture: Image.Image, profile: object) -> Image.Image:
    """Grey or RGB, through its colour profile, and with white behind what is transparent."""
    mode = "L" if picture.mode in GREY_MODES else "RGB"
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")
        alpha = picture.getchannel("A")
    colours = picture if picture.mode == "CMYK" else picture.convert(mode)
    if isinstance(profile, bytes) and (transform := _to_srgb(profile, colours.mode)):
        colours = transform.apply(colours)
    colours = colours.convert(mode)
    if alpha is None:
        return colours
    return Image.composite(colours, Image.new(mode, colours.size, "white"), alpha)


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where there is nothing to do. Viewers, too, ignore a broken or unsuitable profile."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _only_rounds(transform) else transform


def _only_rounds(transform: ImageCms.ImageCmsTransform) -> bool:
    """Most profiles just restate sRGB, and applying one takes longer than decoding."""
    colours = np.array([list(itertools.product(range(0, 256, 15), repeat=3))], np.uint8)
    shown = np.asarray(transform.apply(Image.fromarray(colours)), np.int16)
    return bool(np.abs(shown - colours).max() <= 1)


def _open_deep_tiff(stream: IO[bytes]) -> _Stored | None:
    """The first page of a grey or RGB TIFF that Pillow would cut down to bytes, or refuse."""
    if stream.read(4) not in TiffImagePlugin.PREFIXES:
        return None
    page: Any = tifffile.TiffFile(stream, offset=0).pages.first
    if page.dtype in (np.uint8, bool) or page.photometric not in _PLAIN_COLOURS:
        return None
    planes, _, height, width, _ = page.shaped
    if Image.MAX_IMAGE_PIXELS and height * width > 2 * Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"it claims {height:,} x {width:,} pixels")
    alpha = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNSPECIFIED

    def load() -> np.ndarray:
        values = np.dstack(list(page.asarray().reshape(planes, height, width, -1)))
        if not np.isfinite(values).all():
            raise ValueError("it holds a NaN or an infinity")
        is_inverted = page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE
        if is_inverted and values.dtype.kind == "u":
            values = np.iinfo(values.dtype).max - values
        return _on_white(values, alpha == EXTRASAMPLE.ASSOCALPHA) if alpha else values

    shape = (height, width, page.samplesperpixel - bool(alpha))
    turn = page.tags.valueof("Orientation")
    return _Stored(shape, page.dtype, load, int(turn) if turn in range(1, 9) else 1)


def _open_deep(picture: ImageFile.ImageFile, stream: IO[bytes]) -> _Stored | None:
    """A PNG or PPM that Pillow would cut down. Only until it is loaded do its tiles tell that."""
    if picture.format not in ("PNG", "PPM"):
        return None
    (codec, _, offset, plan), size = picture.tile[0], (picture.height, picture.width)

    def load_png() -> np.ndarray:
        stream.seek(0)
        values = np.atleast_3d(imagecodecs.png_decode(stream.read()))
        return _on_white(values, is_premultiplied=False) if values.shape[2] in (2, 4) else values

    def load_ppm(white: int) -> np.ndarray:
        """The file's own white becomes 65535, as Pillow does it for grey."""
        stream.seek(offset)
        values = np.frombuffer(stream.read(), ">u2", picture.height * picture.width * 3)
        return np.rint(values * (65535 / white)).astype(np.uint16).reshape(*size, 3)

    if picture.format == "PNG" and ";16" in str(plan):
        return _Stored((*size, 3 if "RGB" in str(plan) else 1), np.dtype(np.uint16), load_png)
    # Pillow keeps 16 bits of grey, but not of colour.
    if codec == "ppm" and picture.mode == "RGB" and isinstance(plan, tuple) and plan[-1] > 255:
        return _Stored((*size, 3), np.dtype(np.uint16), lambda: load_ppm(plan[-1]))
    return None


def _on_white(values: np.ndarray, is_premultiplied: bool) -> np.ndarray:
    """Colours with alpha as their last channel, over the white of their type."""
    colours, alpha = values[..., :-1], values[..., -1:]
    if alpha.min() == alpha.max():  # An unused channel, whichever number it was filled with.
        return colours
    white = 1.0 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
    opacity = (alpha / white).clip(0, 1)
    shown = colours * (1 if is_premultiplied else opacity) + white * (1 - opacity)
    return (shown if values.dtype.kind == "f" else np.rint(shown)).astype(values.dtype)
