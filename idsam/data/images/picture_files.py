"""Picture files of any kinds, as rows of one type and one value range."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.dataset import ReadOptions
from idsam.data.images.decoding import Header, decode, read_header
from idsam.data.images.pictures import Pictures, check_channels, common_shape
from idsam.data.images.stored import Picture, Shape
from idsam.data.images.value_range import BYTE, DEEP, ValueRange, measure_extent, settle_range

log = logging.getLogger(__name__)


def from_files(splits: Sequence[Sequence[Path]], options: ReadOptions) -> list[Pictures]:
    """Each split's pictures, in the shape that suits those of the first."""
    lock, failures = threading.Lock(), cache(lambda: "\n".join(_failures(splits)))

    def read(reader: Callable[[Path, str], Any], path: Path) -> Any:
        """Once one file fails, all are tried, so that one message names every broken one."""
        try:
            return reader(path, str(path))
        except InputError as error:
            with lock:
                raise InputError(failures() or error) from error

    headers = [
        [read(read_header, path) for path in progress(paths, "Listing", unit="file")]
        for paths in splits
    ]
    shape = common_shape([own_shape for own_shape, _ in headers[0]], options)
    return [_of_one_type(read, *split, shape) for split in zip(splits, headers, strict=True)]


def _failures(splits: Sequence[Sequence[Path]]) -> Iterator[str]:
    for path in progress([p for paths in splits for p in paths], "Checking files", unit="file"):
        try:
            decode(path, str(path))
        except InputError as error:
            yield str(error)


def _of_one_type(
    read: Callable[..., Picture], paths: Sequence[Path], headers: Sequence[Header], shape: Shape
) -> Pictures:
    """Files of one type keep their numbers. In a mixture, the commonest type's range rules."""
    by_type = defaultdict(list)
    for row, (own_shape, dtype) in enumerate(headers):
        check_channels(paths[row], own_shape, shape)
        by_type[dtype].append(row)
    commonest = max(by_type, key=lambda dtype: (len(by_type[dtype]), -dtype.itemsize))
    stored = Pictures(lambda row: read(decode, paths[row]), len(paths), shape, paths=paths)
    if len(by_type) == 1:
        return replace(stored, dtype=commonest)

    ranges = {t: _range(replace(stored, dtype=t), np.array(rows)) for t, rows in by_type.items()}
    target = ranges[commonest]
    kinds = (f"{len(by_type[dtype])} of {dtype} in {ranges[dtype]}" for dtype in by_type)
    log.info("Pictures of several kinds are scaled to %s: %s", target, ", ".join(kinds))

    def picture(row: int) -> Picture:
        _, dtype = headers[row]
        if dtype == commonest:
            return stored.picture(row)
        values = ranges[dtype].convert(np.atleast_3d(np.asarray(stored.picture(row))), target)
        if commonest.kind != "f":
            values = np.rint(values).clip(np.iinfo(commonest).min, np.iinfo(commonest).max)
        return values.astype(commonest)

    return replace(stored, picture=picture, conversion=repr(ranges), dtype=commonest)


def _range(pictures: Pictures, rows: np.ndarray) -> ValueRange:
    """The one range of the files of one type."""
    if pictures.dtype == np.uint8:
        return BYTE
    extent = measure_extent(pictures, rows)
    if extent.is_of_many:
        return settle_range(pictures, rows)
    # A few files may just be dark, so 16-bit ones are shown as a viewer shows them.
    if pictures.dtype == np.uint16 and extent.convention in DEEP:
        return DEEP[-1]
    return extent.convention or settle_range(pictures, rows)
