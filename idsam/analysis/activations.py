"""Layers' outputs that were computed elsewhere, by name."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from idsam.common.arrays import Rows
from idsam.common.errors import InputError, check_choice
from idsam.data.in_memory import as_rows
from idsam.data.readers import binary
from idsam.data.tokens import TOKEN_LAYOUTS, token_split

log = logging.getLogger(__name__)

_BOOKKEEPING = re.compile(r"^y$|label|target|mask|ids?$|index|indices|names?$", re.IGNORECASE)
_WEIGHTS = re.compile(r"[./](weight|kernel)$")


def activations_in(source: Any, layout: str | None) -> Iterator[tuple[str, Rows]]:
    """Those of a dict or a file, one layer at a time."""
    check_choice("The layout of activations", layout or "features", (*TOKEN_LAYOUTS, "features"))
    is_empty = True
    for name, array in source.items() if isinstance(source, Mapping) else _in_file(source):
        is_empty = False
        try:
            rows = as_rows(array)
        except InputError as error:
            raise InputError(f"The layer {name}: {error}") from error
        if layout in TOKEN_LAYOUTS and len(rows.shape) == 3:
            rows = token_split(rows, None, layout, Path(str(name))).examples
        elif len(rows.shape) == 3 and layout is None:
            log.info("%s has one point for each example. For tokens, see --layout", name)
        yield str(name), rows
        del array, rows  # One that had to be unpacked makes room for the next.
    if is_empty:
        raise InputError("There are no activations: arrays of floats, with a row for each example.")


def _in_file(source: Any) -> Iterator[tuple[str, Any]]:
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else Path()
    if path.suffix.lower() == ".npz":
        names, read = binary.npz_keys(path), binary.read_npz_array
    elif path.suffix.lower() == ".safetensors":
        # The format keeps no order, so layer2 is put before layer10.
        names = sorted(binary.safetensors_keys(path), key=_in_natural_order)
        read = binary.read_tensor
    else:
        raise InputError(
            "A model needs a source of examples. Without one, give activations: an .npz or "
            ".safetensors file, or from Python a dict of arrays."
        )
    if any(map(_WEIGHTS.search, names)):
        raise InputError(f"{path} holds a model's weights. Name a source of examples after it.")
    for name in names:
        array = read(path, name)
        if array.ndim < 2 or (array.dtype.kind != "f" and _BOOKKEEPING.search(name)):
            log.info("The array %s holds no activations, and is passed over", name)
            continue
        yield name, array
        del array


def _in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
