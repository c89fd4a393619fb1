"""Short stand-ins for the points, never farther apart than the points themselves.

A sketch is a point's coordinates along a few orthonormal directions, then the norm of what they
leave out. Any directions give a valid bound; principal ones give a tight one.
"""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from idsam.common.progress import progress
from idsam.neighbours.points import Points

_MAX_DIRECTIONS = 255
_BLOCK_VALUES = 2**21
_BLOCK_ROWS = 256
# Directions that are nearly combinations of the others would magnify rounding.
_MIN_EIGENVALUE = 0.25


@dataclass(frozen=True)
class Basis:
    """The columns of `directions @ whitening` are orthonormal to float64 accuracy."""

    mean: np.ndarray
    directions: np.ndarray
    whitening: np.ndarray

    @property
    def margin(self) -> float:
        """Bounds a sketch's effect on a squared distance, as a share of |x|^2 + |y|^2.

        The projection's squared norm errs by a share `drift`, so the remainder's norm errs by at
        most sqrt(drift) |x|. An error of e |x| in each point moves the distance by 4 e of that sum.
        """
        features, count = self.directions.shape
        drift = 4 * (features + count) * (count + 1) * 2.0**-53 / _MIN_EIGENVALUE
        return 4 * math.sqrt(drift)


@dataclass(frozen=True)
class Sketches:
    values: np.ndarray  # A row for each point.
    margin: float  # The basis's.
    are_forced: bool  # They screen every pair, even where the points themselves would be quicker.

    @property
    def width(self) -> int:
        return self.values.shape[1]


def num_directions(num_features: int, features_for_each: int) -> int:
    return min(_MAX_DIRECTIONS, max(num_features // features_for_each, min(num_features, 16)))


def shortened(sketches: np.ndarray, width: int) -> np.ndarray:
    """Sketches of the sketches: their first coordinates, then the norm of the others."""
    rest = sketches[:, width - 1 :]
    remainder = np.sqrt(np.einsum("nm,nm->n", rest, rest, dtype=np.float64))
    return np.column_stack([sketches[:, : width - 1], remainder.astype(np.float32)])


def fit_basis(sample: np.ndarray, count: int) -> Basis:
    """Leading principal directions of encoded points, by randomised subspace iteration."""
    mean = sample.mean(axis=0, dtype=np.float64)
    count = min(count, len(sample))
    scores = np.random.default_rng(0).standard_normal((len(sample), count), np.float32)
    for _ in range(2):
        pieces = _centred(sample, mean, np.float32)
        scores = _principal_axes(_total(piece @ (piece.T @ scores) for _, piece in pieces))
    directions = np.empty((len(mean), scores.shape[1]), np.float32)
    # Rotating onto the Ritz vectors makes the directions nearly orthogonal already.
    loadings = (piece.T @ scores for _, piece in _centred(sample, mean, np.float32))
    variances, rotation = np.linalg.eigh(_total(_gram(piece) for piece in loadings))
    kept = np.flatnonzero(variances > max(variances.max(initial=0) * 1e-10, 1e-60))[::-1]
    scores = (scores @ (rotation[:, kept] / np.sqrt(variances[kept]))).astype(np.float32)
    directions = directions[:, : len(kept)]
    for features, piece in _centred(sample, mean, np.float32):
        directions[features] = piece.T @ scores
    return Basis(mean, directions, _whitening(directions))


def project(encoded: np.ndarray, basis: Basis) -> np.ndarray:
    """Sketches of encoded points. Only in float64 is the remainder safe to get by subtraction."""
    coordinates = np.zeros((len(encoded), basis.directions.shape[1]))
    norms = np.zeros(len(encoded))
    for features, piece in _centred(encoded, basis.mean, np.float64):
        coordinates += piece @ basis.directions[features].astype(np.float64)
        norms += np.einsum("nd,nd->n", piece, piece)
    coordinates = coordinates @ basis.whitening
    remainder = np.maximum(norms - np.einsum("nm,nm->n", coordinates, coordinates), 0)
    return np.column_stack([coordinates, np.sqrt(remainder)]).astype(np.float32)


def sketch_all(points: Points, basis: Basis, max_rows: int) -> np.ndarray:
    sketches = np.empty((len(points), basis.whitening.shape[1] + 1), np.float32)
    step = min(max_rows, max(_BLOCK_ROWS, _BLOCK_VALUES // points.num_features))
    for start in progress(range(0, len(points), step), "Projecting", unit="block"):
        ids = np.arange(start, min(start + step, len(points)))
        sketches[ids] = project(points.encoded(ids), basis)
    return sketches


def surviving_share(probe: np.ndarray, basis: Basis) -> float:
    """The share of pairs that the bound cannot tell from a nearest neighbour, in a small sample."""
    pieces, sketches = _centred(probe, basis.mean, np.float32), project(probe, basis)
    true = _total(squared_distances(piece, piece) for _, piece in pieces)
    bound = squared_distances(sketches, sketches)
    np.fill_diagonal(true, np.inf)
    return float(np.mean(bound <= np.min(true, axis=1, keepdims=True)))


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between all rows, roughly."""
    return np.einsum("nd,nd->n", a, a)[:, None] + np.einsum("nd,nd->n", b, b) - 2 * a @ b.T


def _centred(rows: np.ndarray, mean: np.ndarray, dtype: type) -> Iterator[tuple[slice, np.ndarray]]:
    """The rows less their mean, a few features at a time."""
    step = max(1, _BLOCK_VALUES // len(rows))
    for start in range(0, len(mean), step):
        features = slice(start, start + step)
        piece: np.ndarray = rows[:, features].astype(dtype)
        piece -= mean[features].astype(dtype)
        yield features, piece


def _total(arrays: Iterator[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.add, arrays)


def _gram(columns: np.ndarray) -> np.ndarray:
    columns = columns.astype(np.float64)
    return columns.T @ columns


def _principal_axes(columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span: several times faster than a QR decomposition."""
    values, vectors = np.linalg.eigh(_gram(columns))
    kept = values > values.max(initial=0) * 1e-15
    return (columns @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32)


def _whitening(directions: np.ndarray) -> np.ndarray:
    pieces = np.array_split(directions, 1 + directions.size // _BLOCK_VALUES)
    gram = _total(_gram(piece) for piece in pieces)
    values, vectors = np.linalg.eigh(gram)
    kept = (values > _MIN_EIGENVALUE) & (values < 1 / _MIN_EIGENVALUE)
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    # The eigenvectors mix the directions. This puts the widest first again, for short sketches.
    return whitening @ np.linalg.qr(whitening.T @ gram)[0]
