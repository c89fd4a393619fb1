"""A sequence model's states as points: one for each token, or for each sequence."""

from typing import Any

import numpy as np

from idsam.common.arrays import Rows, take
from idsam.common.errors import InputError, check_choice
from idsam.data.array_likes import LazyRows, to_numpy
from idsam.data.dataset import Split
from idsam.data.in_memory import as_rows
from idsam.data.tokens import TOKEN_LAYOUTS, check_not_tokens, token_split

LAYOUTS = (*TOKEN_LAYOUTS, "features", "grey")


def laid_out(
    x: Any,
    layout: str | None,
    attention_mask: Any = None,
    labels: np.ndarray | None = None,
    name: str = "The data",
) -> Split:
    """Without a layout, states that come with a mask are pooled, and others are asked about."""
    rows = as_rows(x)
    if attention_mask is not None:
        rows, layout = _without_padding(rows, attention_mask, name), layout or "pooled"
    if layout is None:
        check_not_tokens(rows, name)
    else:
        check_choice("The layout", layout, LAYOUTS)
    return (
        token_split(rows, labels, layout, name) if layout in TOKEN_LAYOUTS else Split(rows, labels)
    )


def _without_padding(states: Rows, attention_mask: Any, name: str) -> Rows:
    """With zeros in its place, which the layouts skip."""
    mask = to_numpy(attention_mask)
    if len(states.shape) != 3 or mask.shape != states.shape[:2]:
        raise InputError(
            f"{name} has shape {states.shape}, and the attention mask {mask.shape}. They must be "
            "(sequences, tokens, features) and (sequences, tokens)."
        )
    if not np.isin(mask, (0, 1)).all() or not mask.any(axis=1).all():
        raise InputError(
            "The attention mask must be 1 at tokens and 0 at padding, with a token in each row."
        )
    is_token, dtype = mask.astype(bool)[..., None], states.dtype.newbyteorder("=")
    return LazyRows(
        lambda rows: np.where(is_token[rows], take(states, rows), 0).astype(dtype),
        states.shape,
        dtype,
    )
