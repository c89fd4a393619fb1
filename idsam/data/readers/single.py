"""What a caller may hand to `predict` besides a batch: one example, or a list of loose ones."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from idsam.common.errors import InputError
from idsam.data.array_likes import is_frame, to_numpy
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.images.decoding import as_shown
from idsam.data.images.pictures import Pictures, check_channels
from idsam.data.readers.axes import arrange
from idsam.data.readers.folders import read_pictures


def as_pictures(source: Any, options: ReadOptions) -> Any:
    """A list of paths, PIL images or arrays as a data set. Other sources are left as they are."""
    if isinstance(source, Mapping) or is_frame(source):
        raise InputError("The model takes pictures, and the data is a table.")
    is_listed = isinstance(source, Iterator) or getattr(source, "ndim", None) == 1
    source = [source] if isinstance(source, Image.Image) else list(source) if is_listed else source
    if not isinstance(source, list | tuple) or not source:
        return source
    if all(isinstance(each, str | os.PathLike) for each in source):
        paths = [Path(each).expanduser() for each in source]
        return read_pictures(paths, list(map(os.fspath, source)), options)
    are_arrays = all(hasattr(each, "shape") for each in source)
    is_ragged = are_arrays and len({tuple(each.shape) for each in source}) > 1
    if not is_ragged and not any(isinstance(each, Image.Image) for each in source):
        return source
    assert options.picture_shape
    arrays = [_pixels(each, options) for each in source]
    dtype = arrays[0].dtype
    for number, array in enumerate(arrays):
        check_channels(f"Picture {number}", array.shape, options.picture_shape)
        if array.dtype != dtype:
            raise InputError(f"Picture {number} has type {array.dtype}. Give them all {dtype}.")
    pictures = Pictures(arrays.__getitem__, len(arrays), options.picture_shape, dtype=dtype)
    return Dataset(Split(pictures))


def _pixels(given: Any, options: ReadOptions) -> np.ndarray:
    if isinstance(given, Image.Image):
        return np.atleast_3d(np.asarray(as_shown(ImageOps.exif_transpose(given))))
    return arrange(to_numpy(given)[None], options.layout, "The picture")[0]


def as_table(source: Any, num_columns: int) -> Any:
    """One row, or rows by name, as a frame or a matrix. Other sources are left as they are."""
    import pandas as pd  # Slow to import.

    if isinstance(source, pd.Series) and not any(map(np.ndim, source.iloc[:1])):
        is_column = num_columns == 1 and source.index.inferred_type != "string"
        return source.to_frame() if is_column else pd.DataFrame([source.to_dict()])
    if isinstance(source, Mapping):
        are_columns = all(np.ndim(each) or isinstance(each, Mapping) for each in source.values())
        if are_columns and len(set(map(len, source.values()))) > 1:
            raise InputError("The dict's lists differ in length. Give each one value for each row.")
        return pd.DataFrame(dict(source) if are_columns else [source])
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping | pd.Series):
        return pd.DataFrame(list(map(dict, source)))
    is_flat = isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1
    if is_flat and 1 < num_columns == len(source) and not np.ndim(source[0]):
        return to_numpy(source)[None]
    return source
