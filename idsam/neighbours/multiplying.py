"""The products of some queries with the whole database, and how far rounding can put them off."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from idsam.common.progress import progress
from idsam.common.threads import slices
from idsam.neighbours.problem import Problem
from idsam.neighbours.spaces import Space, middle_of, spaced_sample

_CHUNK = 1024  # Features in one product, which bounds its rounding.
_PIECE_VALUES = 2**19  # Of the points that are converted at once.
_FLOAT32_LENGTHS = (1e-12, 1e15)  # Their products neither underflow nor overflow.


class Products(NamedTuple):
    queries: np.ndarray
    values: np.ndarray
    query_norms: np.ndarray  # Squared, in float64.
    norms: np.ndarray
    margin: float  # A squared distance is off by at most this share of its two norms.

    def rows(self, part: slice) -> "Products":
        return Products(self.queries[part], self.values[part], self.query_norms[part], *self[3:])


def fits_float32(space: Space) -> bool:
    shortest = space.lengths.min() if space.is_scaled else space.lengths.max()
    return bool(_FLOAT32_LENGTHS[0] < shortest and space.lengths.max() < _FLOAT32_LENGTHS[1])


def in_float32(problem: Problem, queries: np.ndarray) -> Products:
    """Of the points as they are, so that float32 rows are not even copied."""
    space, factors = problem.space, problem.space.factors

    def converted(rows: np.ndarray, ids: np.ndarray, features: slice) -> np.ndarray:
        if space.is_scaled:
            return np.multiply(rows, factors(ids)[:, None], dtype=np.float32)
        return np.asarray(rows, np.float32)

    values = _multiply(problem, queries, np.float32, converted)
    own, norms = ((space.lengths[ids] * factors(ids)) ** 2 for ids in (queries, problem.database))
    return Products(queries, values, own, norms, _margin(space, np.float32))


def in_float64(problem: Problem, queries: np.ndarray) -> Products:
    """Of the points less their middle, so that an offset takes no digits."""
    space = problem.space
    centre = middle_of(space.scaled(spaced_sample(space, problem.database, 7)))
    ids = dataclasses.replace(problem, queries=queries).members
    norms = np.zeros((math.ceil(space.shape[1] / _CHUNK), len(ids)))

    def centred(rows: np.ndarray, members: np.ndarray, features: slice) -> np.ndarray:
        points = space.as_points(rows, members, features)
        points -= centre[features]
        norms[features.start // _CHUNK, ids.searchsorted(members)] = np.vecdot(points, points)
        return points

    values, totals = _multiply(problem, queries, np.float64, centred), norms.sum(axis=0)
    own, theirs = (totals[ids.searchsorted(each)] for each in (queries, problem.database))
    return Products(queries, values, own, theirs, _margin(space, np.float64))


def _multiply(
    problem: Problem,
    queries: np.ndarray,
    dtype: type,
    convert: Callable[[np.ndarray, np.ndarray, slice], np.ndarray],
) -> np.ndarray:
    """`convert` gets some features of some stored rows, the rows' points, and those features."""
    space, database, width = problem.space, problem.database, problem.space.shape[1]
    values: np.ndarray = np.empty((len(queries), len(database)), dtype)
    asking, chunks = space.stored(queries), slices(width, _CHUNK)
    is_square = np.array_equal(queries, database)  # BLAS then works out only one half.
    size = len(database) if is_square else _PIECE_VALUES // min(width, _CHUNK)
    if space.bytes_to_hold(database):  # Whole rows are then read, and no more than the block has.
        size = min(size, max(len(queries), _PIECE_VALUES // width, 16))
    for piece in slices(len(database), size):
        answering = asking if is_square else space.stored(database[piece])
        for features in progress(chunks, "Multiplying") if is_square else chunks:
            left = right = convert(asking[:, features], queries, features)
            if not is_square:
                right = convert(answering[:, features], database[piece], features)
            if features.start:
                values[:, piece] += left @ right.T
            else:
                np.matmul(left, right.T, out=values[:, piece])
    return values


def _margin(space: Space, dtype: type) -> float:
    """A chunk's sum, the sum of the chunks, the norms, and the few steps before and after."""
    width = space.shape[1]
    roundings = min(width, _CHUNK) + math.ceil(width / _CHUNK) + 16
    return roundings * float(np.finfo(dtype).eps) / 2 + (width + 16) * 2.0**-52
