"""The tiles on the device, whole or as sketches, made when they are first needed."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from idsam.neighbours import rounding
from idsam.neighbours.cpu import kernels
from idsam.neighbours.cpu.sketch import Sketches, shortened
from idsam.neighbours.cpu.tiling import Tiling
from idsam.neighbours.points import Points


class Tiles:
    """`ids` lists each tile's points. A short tile is padded."""

    def __init__(
        self, points: Points, ids: list[np.ndarray], sketches: Sketches | None, tiling: Tiling
    ) -> None:
        self._points, self._ids, self._sketches = points, ids, sketches
        self._rows = tiling.tile_rows
        self.full = functools.lru_cache(None if tiling.is_resident else 2)(self._load_full)
        self.norms = functools.cache(lambda tile: self._norms(tile, np.asarray(self.full(tile))))
        # A sketch of a new width takes the place of an old one.
        self._sketched = functools.lru_cache(len(ids))(self._load_sketched)

    def side(self, tile: int, width: int | None, limits: np.ndarray) -> kernels.Side:
        """The tile's sketches of that width, or with None the points themselves."""
        values, norms = (
            self._sketched(tile, width) if width else (self.full(tile), self.norms(tile))
        )
        # High enough to survive rounding to float32.
        limits = np.minimum(limits * (1 + rounding.ROUNDOFF) + rounding.UNDERFLOW, kernels.NO_LIMIT)
        tie_breaks = self._points.tie_breaks(self._ids[tile])
        return kernels.Side(
            values, norms, self._padded(limits, -np.inf), self._padded(tie_breaks, 0)
        )

    def release(self) -> None:
        self.full.cache_clear()
        self._sketched.cache_clear()

    def _load_full(self, tile: int) -> jax.Array:
        return jnp.asarray(self._points.tile(self._ids[tile], self._rows))

    def _load_sketched(self, tile: int, width: int) -> tuple[jax.Array, np.ndarray]:
        assert self._sketches is not None
        values = self._padded(shortened(self._sketches.values[self._ids[tile]], width)[:, None], 0)
        return jnp.asarray(values), self._norms(tile, values)

    def _norms(self, tile: int, values: np.ndarray) -> np.ndarray:
        real = values[: len(self._ids[tile])]
        return self._padded(np.einsum("ncw,ncw->n", real, real, dtype=np.float64), np.inf)

    def _padded(self, values: np.ndarray, fill: float) -> np.ndarray:
        padded = np.full((self._rows, *values.shape[1:]), fill, np.float32)
        padded[: len(values)] = values
        return padded
