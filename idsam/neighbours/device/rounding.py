"""How far a device's sums can be off.

A row's features are cut into chunks, so that no sum overflows int32, and so that float32 rounding
grows with a chunk's width alone.
"""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np

MAX_WIDTH = 32_768  # 255**2 * MAX_WIDTH < 2**31
# Twice float32's unit roundoff, since matrix units may truncate where a CPU rounds.
ROUNDOFF = 2.0**-23
# Covers whatever underflows, in a world where every value lies within [-1, 1].
UNDERFLOW = 2.0**-90


def chunk_shape(num_features: int) -> tuple[int, int]:
    chunks = math.ceil(num_features / MAX_WIDTH)
    # Matrix units want round widths.
    return chunks, num_features if chunks == 1 else 32 * math.ceil(num_features / chunks / 32)


def rounding_margin(dtype: Any, chunks: int, width: int) -> float:
    """Bounds the error of |x|^2 + |y|^2 - 2 x.y as a share of |x|^2 + |y|^2.

    A tensor core truncates each of w products, and the sum after every few: at most 1.5 w roundoffs
    of |x||y| in all. The norms are rounded properly, and take the other 0.5 w. Integer sums are
    exact. The 16 covers the conversion to float32 and the last few steps.
    """
    rounded_terms = 0 if dtype == np.int8 else width
    return 2 * (rounded_terms + chunks + 16) * ROUNDOFF


def accumulator(values: Any) -> Any:
    return jnp.int32 if jnp.issubdtype(values.dtype, jnp.integer) else jnp.float32
