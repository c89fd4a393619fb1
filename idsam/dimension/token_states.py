"""A sequence model's states as points: one for each token, or for each sequence."""

from typing import Any

import numpy as np

from idsam.common.errors import check_choice
from idsam.data.dataset import Split
from idsam.data.in_memory import as_rows
from idsam.data.tokens import TOKEN_LAYOUTS, check_not_tokens, token_split, without_padding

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
        rows, layout = without_padding(rows, attention_mask, name), layout or "pooled"
    if layout is None:
        check_not_tokens(rows, name)
    else:
        check_choice("The layout", layout, LAYOUTS)
    return (
        token_split(rows, labels, layout, name) if layout in TOKEN_LAYOUTS else Split(rows, labels)
    )
