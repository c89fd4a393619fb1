"""Picture files of any kinds, as rows of one type and one value range."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.images.decoding import Header, Picture, Shape, decode, read_header
from idsam.data.images.pictures import Pictures, can_convert_channels
from idsam.data.images.value_range import BYTE, DEEP, ValueRange, measure_extent, settle_range

log = logging.getLogger(__name__)


def read_headers(paths: Sequence[Path]) -> list[Header]:
    return [read_header(path, str(path)) for path in progress(paths, "Listing", unit="file")]


def from_files(paths: Sequence[Path], headers: Sequence[Header], shape: Shape) -> Pictures:
    """Files of one type keep their numbers. In a mixture, the commonest type's range rules."""
    by_type = defaultdict(list)
    for path, header in zip(paths, headers, strict=True):
        if not can_convert_channels(header.shape[2], shape[2]):
            raise InputError(
                f"{path} has {header.shape[2]} channels where {shape[2]} are needed. Save all "
                "pictures with the same channels."
            )
        by_type[header.dtype].append(path)
    if len(by_type) == 1:
        return _as_stored(paths, shape, headers[0].dtype)

    ranges = {dtype: _range(_as_stored(each, shape, dtype)) for dtype, each in by_type.items()}
    commonest = max(by_type, key=lambda dtype: (len(by_type[dtype]), -dtype.itemsize))
    target = ranges[commonest]
    kinds = (f"{len(by_type[dtype])} of {dtype} in {ranges[dtype]}" for dtype in by_type)
    log.info("Pictures of several kinds are scaled to %s: %s", target, ", ".join(kinds))

    def picture(row: int) -> Picture:
        stored, dtype = decode(paths[row], str(paths[row])), headers[row].dtype
        if dtype == commonest:
            return stored
        values = ranges[dtype].convert(np.atleast_3d(np.asarray(stored)), target)
        if commonest.kind != "f":
            values = np.rint(values).clip(np.iinfo(commonest).min, np.iinfo(commonest).max)
        return values.astype(commonest)

    return Pictures(picture, len(paths), shape, paths=paths, dtype=commonest)


def _as_stored(paths: Sequence[Path], shape: Shape, dtype: np.dtype) -> Pictures:
    def picture(row: int) -> Picture:
        return decode(paths[row], str(paths[row]))

    return Pictures(picture, len(paths), shape, paths=paths, dtype=dtype)


def _range(pictures: Pictures) -> ValueRange:
    """The one range of the files of one type."""
    if pictures.dtype == np.uint8:
        return BYTE
    rows = np.arange(len(pictures))
    extent = measure_extent(pictures, rows)
    if extent.is_of_many:
        return settle_range(pictures, rows)
    # A few files may just be dark, so 16-bit ones are shown as a viewer shows them.
    if pictures.dtype == np.uint16 and extent.convention in DEEP:
        return DEEP[-1]
    return extent.convention or settle_range(pictures, rows)
