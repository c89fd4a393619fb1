"""Layers' outputs that were computed elsewhere, by name."""

import functools
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.errors import InputError, check_choice
from idsam.data.in_memory import as_rows
from idsam.data.readers import binary
from idsam.data.tokens import TOKEN_LAYOUTS
from idsam.dimension.token_states import laid_out

log = logging.getLogger(__name__)

_BOOKKEEPING = re.compile(r"^y$|label|target|mask|ids?$|index|indices|names?$", re.IGNORECASE)
_MASK = re.compile(r"(attention|attn)_?masks?", re.IGNORECASE)
_WEIGHTS = re.compile(r"[./](weight|kernel)$")


def activations_in(
    source: Any, layout: str | None, attention_mask: Any = None
) -> Iterator[tuple[str, Rows]]:
    """Those of a dict, a list or a file, one layer at a time."""
    check_choice("The layout of activations", layout or "features", (*TOKEN_LAYOUTS, "features"))
    readers = _readers(source)
    masks = [readers.pop(name) for name in list(readers) if _MASK.fullmatch(name)]
    if attention_mask is None and masks:
        attention_mask = masks[0]()
    is_empty = True
    for name, read in readers.items():
        if (rows := _layer(name, read(), layout, attention_mask)) is not None:
            is_empty = False
            yield name, rows
        del rows  # One that had to be unpacked makes room for the next.
    if is_empty:
        raise InputError("There are no activations: arrays of floats, with a row for each example.")


def _layer(name: str, array: Any, layout: str | None, attention_mask: Any) -> Rows | None:
    if isinstance(array, tuple):
        raise InputError(f"{name} holds several layers. Give those alone, as in output.{name}.")
    if np.ndim(array) < 2 or (_BOOKKEEPING.search(name) and not _is_float(array)):
        log.info("The array %s holds no activations, and is passed over", name)
        return None
    try:
        rows = as_rows(array)
    except InputError as error:
        raise InputError(f"The layer {name}: {error}") from error
    if len(rows.shape) != 3:
        return rows
    if layout is None and attention_mask is None:
        log.info("%s has one point for each example. For tokens, see --layout", name)
        return rows
    if layout is None:
        log.info("%s is pooled over the tokens that the mask keeps. For others, see --layout", name)
    return laid_out(rows, layout, attention_mask, name=f"The layer {name}").examples


def _is_float(array: Any) -> bool:
    return "float" in str(getattr(array, "dtype", "float"))


def _readers(source: Any) -> dict[str, Callable[[], Any]]:
    """What reads each array, by its name. Those of a list are numbered from 0."""
    if isinstance(source, list | tuple):
        source = dict(enumerate(source))
    if isinstance(source, Mapping):
        return {str(name): functools.partial(source.__getitem__, name) for name in source}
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
            ".safetensors file, or from Python a dict or a list of arrays."
        )
    if any(map(_WEIGHTS.search, names)):
        raise InputError(f"{path} holds a model's weights. Name a source of examples after it.")
    return {name: functools.partial(read, path, name) for name in names}


def _in_natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)
