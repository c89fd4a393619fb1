"""Short stand-ins for the points, never farther apart than the points themselves.

A sketch is a point's coordinates along a few orthonormal directions. Any directions give a valid
bound; principal ones give a tight one.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from idsam.common.threads import slices
from idsam.neighbours.spaces import Space

_PIECE_VALUES = 2**22
_LARGEST = 1e6  # Times the usual value. A far outlier would overflow, or take all directions.


@dataclass(frozen=True)
class Sample:
    """Some points as `(point - centre) * scale`, roughly. Wide ones come piece by piece."""

    space: Space
    ids: np.ndarray
    centre: np.ndarray
    scale: float

    def pieces(self) -> Iterator[tuple[slice, np.ndarray]]:
        spans = slices(len(self.centre), max(1, _PIECE_VALUES // len(self.ids)))
        return ((span, self._whole if len(spans) == 1 else self.columns(span)) for span in spans)

    def times(self, directions: np.ndarray) -> np.ndarray:
        return total(piece @ directions[features] for features, piece in self.pieces())

    def columns(self, features: slice) -> np.ndarray:
        points = self.space.as_points(self._stored[:, features], self.ids, features)
        points -= self.centre[features]
        with np.errstate(over="ignore"):
            piece = np.multiply(points, self.scale, out=points).astype(np.float32)
        return piece.clip(-_LARGEST, _LARGEST, out=piece)

    @functools.cached_property
    def _stored(self) -> np.ndarray:
        return self.space.stored(self.ids)

    @functools.cached_property
    def _whole(self) -> np.ndarray:
        return self.columns(slice(None))


def principal_directions(sample: Sample, count: int) -> np.ndarray:
    """Up to `count` orthonormal columns, the widest first, by randomised subspace iteration."""
    scores = np.random.default_rng(0).standard_normal((len(sample.ids), count), np.float32)
    scores = _principal_axes(total(piece @ (piece.T @ scores) for _, piece in sample.pieces()))
    directions = np.empty((len(sample.centre), scores.shape[1]), np.float32)
    for features, piece in sample.pieces():
        directions[features] = piece.T @ scores
    return _principal_axes(directions)


def for_codes(directions: np.ndarray) -> np.ndarray:
    """Directions that span the same, and surely make no vector longer.

    They are turned at random, since bytes round best where all coordinates are about as large.
    """
    count = directions.shape[1]
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((count, count)))[0]
    turned = directions @ rotation.astype(np.float32)
    stretch = np.sqrt(np.linalg.eigvalsh(_gram(turned))[-1])
    # The margin covers the rounding of this very product.
    turned *= np.float32((1 - np.sqrt(count) * 2.0**-22) / stretch)
    return turned


def total(arrays: Iterator[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.add, arrays)


def _gram(columns: np.ndarray) -> np.ndarray:
    spans = slices(len(columns), _PIECE_VALUES // max(1, columns.shape[1]))
    return total(piece.T @ piece for piece in (columns[span].astype(np.float64) for span in spans))


def _principal_axes(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span: several times faster than a QR decomposition."""
    values, vectors = np.linalg.eigh(_gram(columns))
    # Fainter axes than these are lost to float32's rounding.
    kept = np.flatnonzero(values > max(values.max(initial=0) * 1e-11, 1e-60))[::-1]
    return columns @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
