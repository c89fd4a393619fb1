"""Points in the form that a matrix unit multiplies fastest, and a bound that survives it.

Rounding moves a point x by at most e(x), which is measured. So two points are at least as far
apart as their rounded forms, less e(x) and e(y). `rounding_margin` covers the sums.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from idsam.neighbours.device import rounding
from idsam.neighbours.device.points import Points

_LARGEST = 2.0**15  # Near the top of float16's range, so that few values fall below it.
_ORDINARY = 2.0**60  # On a scale within this factor of 1, flushing subnormals loses nothing.
# A TPU cuts a float32 into two bfloat16s. This covers what is cut off, and their smallest product.
_THREE_PASS_MARGIN = 3 * 2.0**-14


class Shard(NamedTuple):
    """Points on the devices. Every array starts with (tiles, rows), and is split by tile."""

    ids: Any  # NO_POINT for padding.
    tie_breaks: Any
    rows: Any  # As they were uploaded. None once rounded, unless the device measures distances.
    factors: Any  # A point is its row times its factor.
    values: Any = None  # Rounded. Each row is (chunks, width).
    # Squared, by chunk. Worked out in `top_k`, they would make XLA copy the shard.
    norms: Any = None
    errors: Any = None  # At least e(x).


class Frame(NamedTuple):
    """What is rounded is `(point - centre) * scale`, worked out in the centre's type."""

    centre: Any
    scale: Any
    least_error: Any  # The part of e(x) that is the same for all points.


class Screen(NamedTuple):
    """Which of the work a device takes on, for one set of points."""

    dtype: np.dtype  # Of the rounded points.
    frame: Frame
    unit: float  # A length of 1 in the data, as the bounds measure it.
    converts: bool  # The device gets the rows as they are stored, and not the host's encoding.
    has_float64: bool

    @property
    def measures(self) -> bool:
        """Whether the device keeps the rows, to measure the candidates. Bytes need no measuring."""
        return self.converts and self.has_float64 and self.dtype != np.int8

    def row_bytes(self, points: Points) -> int:
        kept = points.space.stored_dtype.itemsize if self.measures else 0
        return points.num_features * (self.dtype.itemsize + kept)


def choose_screen(points: Points, platform: str) -> Screen:
    """Every GPU since the V100 has float16 products and float64. A TPU has neither."""
    space, encoding, is_tpu = points.space, points.encoding, platform == "tpu"
    wide = np.finfo(np.float32 if is_tpu or space.dtype == np.uint8 else np.float64)
    unit = 1.0 if encoding.is_exact else _LARGEST * 2.0 ** -math.frexp(encoding.spread)[1]
    factors = space.factors(points.members)
    converts = bool(
        np.can_cast(space.stored_dtype, wide.dtype)
        and np.abs(encoding.centre).max() < 1 / wide.eps
        and max(unit, factors.max()) < _ORDINARY
        and min(unit, factors.min()) > 1 / _ORDINARY
    )
    least_error = max(space.rounding_error, 4 * float(wide.eps)) if space.rounding_error else 0
    centre, scale = (encoding.centre, unit) if converts else (0, unit / encoding.scale)
    frame = centre, scale, least_error * unit + _LARGEST * math.sqrt(rounding.UNDERFLOW)
    return Screen(
        encoding.dtype if encoding.is_exact or is_tpu else np.dtype(np.float16),
        Frame(*(np.asarray(each, wide.dtype) for each in frame)),
        unit,
        converts,
        has_float64=not is_tpu,
    )


def rounded(piece: Shard, frame: Frame, dtype: Any) -> Shard:
    """Fills in the values, norms and errors of some rows."""
    chunks, width = rounding.chunk_shape(piece.rows.shape[-1])
    points = piece.rows.astype(frame.centre.dtype) * piece.factors[..., None]
    exact = jnp.where(piece.ids[..., None] < 0, 0, (points - frame.centre) * frame.scale)
    exact = jnp.pad(exact, [(0, 0), (0, 0), (0, chunks * width - exact.shape[-1])])
    exact = exact.reshape(*piece.ids.shape, chunks, width).astype(jnp.float32)
    if dtype == jnp.int8:
        values = jnp.rint(exact).astype(jnp.int8)
        norms = jnp.square(values.astype(jnp.int32)).sum(axis=-1, dtype=jnp.int32)
        return piece._replace(values=values, norms=norms, errors=jnp.zeros_like(piece.tie_breaks))
    # XLA may skip a cast, or work a value out twice in two ways. These two steps forbid both.
    exact = lax.optimization_barrier(exact)
    values = lax.reduce_precision(exact, jnp.finfo(dtype).nexp, jnp.finfo(dtype).nmant)
    norms, lost = (jnp.square(each).sum(axis=-1) for each in (values, exact - values))
    errors = jnp.sqrt(lost.sum(axis=-1) * np.float32(1 + margin(dtype, chunks, width)))
    of_conversion = np.float32(2 * rounding.ROUNDOFF) * jnp.sqrt(norms.sum(axis=-1))
    errors += of_conversion + frame.least_error.astype(jnp.float32)
    return piece._replace(values=values.astype(dtype), norms=norms, errors=errors)


def products(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array | None]:
    """Between two tiles' values: in float32, and for int8 also exactly, modulo 2**32."""
    precision = lax.Precision.HIGH if a.dtype == jnp.float32 else lax.Precision.DEFAULT
    options: Any = {"precision": precision, "preferred_element_type": rounding.accumulator(a)}

    def of_chunk(chunk: Any) -> tuple[jax.Array, jax.Array | None]:
        product = jnp.einsum("aw,bw->ab", a[:, chunk], b[:, chunk], **options)
        return product.astype(jnp.float32), product if a.dtype == jnp.int8 else None

    def add_chunk(chunk: Any, total: Any) -> Any:
        return jax.tree.map(jnp.add, total, of_chunk(chunk))

    return of_chunk(0) if a.shape[1] == 1 else lax.fori_loop(1, a.shape[1], add_chunk, of_chunk(0))


def margin(dtype: Any, chunks: int, width: int) -> float:
    if dtype == jnp.float32:  # Three passes make more terms to add up.
        return rounding.rounding_margin(dtype, chunks, 2 * width) + _THREE_PASS_MARGIN
    return rounding.rounding_margin(dtype, chunks, width)


def lower_bounds(a: Shard, b: Shard, products: jax.Array, columns: Any) -> jax.Array:
    """Below the squared distance plus the tie-break, from each row of a tile to some of another."""
    norms_a, norms_b = (tile.norms.astype(jnp.float32).sum(axis=1) for tile in (a, b))
    kept = np.float32(1 - margin(a.values.dtype, *a.values.shape[1:]))
    squared = (norms_a[:, None] + norms_b[columns]) * kept - 2 * products
    if a.values.dtype == jnp.int8:
        return squared + b.tie_breaks[columns]
    distances = jnp.sqrt(jnp.maximum(squared, 0)) - (a.errors[:, None] + b.errors[columns])
    return jnp.square(jnp.maximum(distances, 0))
