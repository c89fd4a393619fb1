"""The search by matrix products, with NumPy alone: for small problems, few queries and wide rows.

|x|^2 + |y|^2 - 2 x.y gives every distance, to within a proved margin. Whatever could be a
neighbour within that margin is a candidate, and is measured by subtraction where the product has
too few digits.
"""

import logging
import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from idsam.common.threads import even_slices, in_threads, num_cores, slices
from idsam.neighbours import costs
from idsam.neighbours.problem import Answer, Problem, SearchOptions
from idsam.neighbours.ranking import ranked
from idsam.neighbours.spaces import Space, middle_of, spaced_sample

log = logging.getLogger(__name__)

_CHUNK = 1024  # Features in one product, which bounds its rounding.
_PIECE_VALUES = 2**19  # Of the points that are converted at once.
_SELECTED_AT_ONCE = 2**18
_FLOAT32_LENGTHS = (1e-12, 1e15)  # Their products neither underflow nor overflow.
_UNDERFLOW = {np.float32: 2.0**-110, np.float64: 2.0**-1000}
# A float64 product gives the distance, unless the norms are so many times its square.
_MOST_CANCELLED = 16

# Fills in the squared distance from each query to the database's points that its row lists by
# their places. A negative place is none.
Measure = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


class Products(NamedTuple):
    """Between some queries and the whole database."""

    queries: np.ndarray
    values: np.ndarray
    query_norms: np.ndarray  # Squared, in float64.
    norms: np.ndarray
    margin: float  # A squared distance is off by at most this share of its two norms.

    def rows(self, part: slice) -> "Products":
        return Products(self.queries[part], self.values[part], self.query_norms[part], *self[3:])


def solve_by_products(problem: Problem, options: SearchOptions) -> Answer:
    answer, is_compiled = Answer.blank(problem), costs.compiled_subtraction_pays(problem)
    measure = _compiled_measure(problem) if is_compiled else _numpy_measure(problem)
    needs_float64 = threading.Event()
    if not (costs.float32_pays(problem, is_compiled) and _fits_float32(problem.space)):
        needs_float64.set()
    log.debug("Search by products in float%d", 64 if needs_float64.is_set() else 32)

    def settle(products: Products) -> None:
        listed = _candidates(problem, products)
        if products.values.dtype == np.float32:
            # Many times k candidates mean an offset, or ties. Float64 then saves subtractions.
            if not costs.float32_pays(
                problem, is_compiled, np.mean(listed >= 0) * listed.shape[1] / 2
            ):
                needs_float64.set()
                return
            squared, is_rough = np.full(listed.shape, np.inf), listed >= 0
        else:
            squared, is_rough = _from_products(problem.space, products, listed)
        if is_rough.any():
            measure(products.queries, np.where(is_rough, listed, -1), squared)
        answer.fill_in(ranked(problem, products.queries, problem.database[listed], squared))

    def settle_all(products: Products) -> None:
        parts = slices(len(products.queries), _rows_settled_at_once(problem))
        in_threads(settle, [products.rows(part) for part in parts], "Measuring")

    def search(block: slice) -> None:
        if not needs_float64.is_set():
            settle_all(_in_float32(problem, problem.queries[block]))
        if needs_float64.is_set():  # Perhaps only since this block began.
            settle_all(_in_float64(problem, problem.queries[block]))

    in_threads(search, _blocks(problem, options), "Searching")
    return answer


def _blocks(problem: Problem, options: SearchOptions) -> list[slice]:
    count, width = len(problem.queries), problem.space.shape[1]
    row_bytes = 16 * len(problem.database) + problem.space.bytes_to_hold(problem.queries)
    fitting = max(0, options.budget - problem.held_bytes) // 2 // row_bytes
    if options.block_size:
        return slices(count, options.block_size)
    if count <= fitting and (costs.is_symmetric_product(problem) or costs.is_tiny(problem)):
        return [slice(0, count)]
    # Reading the database for each block must cost little beside the product.
    most = max(_SELECTED_AT_ONCE // max(len(problem.database), width), min(512, 4 * width))
    return even_slices(count, max(1, min(most, fitting // num_cores())))


def _rows_settled_at_once(problem: Problem) -> int:
    return max(
        1, _SELECTED_AT_ONCE // max(len(problem.database), problem.k * problem.space.shape[1] // 64)
    )


def _numpy_measure(problem: Problem) -> Measure:
    def measure(queries: np.ndarray, listed: np.ndarray, squared: np.ndarray) -> None:
        pairs = np.nonzero(listed >= 0)
        ids = problem.database[listed[pairs]]
        squared[pairs] = problem.space.subtracted(queries[pairs[0]], ids)

    return measure


def _compiled_measure(problem: Problem) -> Measure:
    from idsam.neighbours.cpu.measuring import measure_listed

    in_memory, database = problem.space.in_memory, problem.space.in_memory(problem.database)
    return lambda queries, *arrays: measure_listed(in_memory(queries), database, *arrays)


def _fits_float32(space: Space) -> bool:
    shortest = space.lengths.min() if space.rounding_error else space.lengths.max()
    return bool(_FLOAT32_LENGTHS[0] < shortest and space.lengths.max() < _FLOAT32_LENGTHS[1])


def _in_float32(problem: Problem, queries: np.ndarray) -> Products:
    """Of the points as they are, so that float32 rows are not even copied."""
    space, factors = problem.space, problem.space.factors

    def converted(rows: np.ndarray, ids: np.ndarray, features: slice) -> np.ndarray:
        if space.rounding_error:
            return np.multiply(rows, factors(ids)[:, None], dtype=np.float32)
        return np.asarray(rows, np.float32)

    values = _multiply(problem, queries, np.float32, converted)
    own, norms = ((space.lengths[ids] * factors(ids)) ** 2 for ids in (queries, problem.database))
    return Products(queries, values, own, norms, _margin(space, np.float32))


def _in_float64(problem: Problem, queries: np.ndarray) -> Products:
    """Of the points less their middle, so that an offset takes no digits."""
    space = problem.space
    centre = middle_of(space.scaled(spaced_sample(space, problem.database, 7)))
    ids = np.union1d(queries, problem.database)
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
    asking = space.stored(queries)
    is_square = np.array_equal(queries, database)  # BLAS then works out only one half.
    size = len(database) if is_square else _PIECE_VALUES // min(width, _CHUNK)
    if space.bytes_to_hold(database):  # Whole rows are then read, and no more than the block has.
        size = min(size, max(len(queries), _PIECE_VALUES // width, 16))
    for piece in slices(len(database), size):
        answering = asking if is_square else space.stored(database[piece])
        for features in slices(width, _CHUNK):
            left = convert(asking[:, features], queries, features)
            right = (
                left if is_square else convert(answering[:, features], database[piece], features)
            )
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


def _candidates(problem: Problem, products: Products) -> np.ndarray:
    """For each query, the places of all points that could be its neighbours, padded with -1."""
    margin, norms = products.margin, products.query_norms
    # Twice a score, plus the query's norm less its margin, is below the squared distance.
    scores = (products.norms * ((1 - margin) / 2)).astype(products.values.dtype) - products.values
    count = len(problem.database)
    own = np.minimum(np.searchsorted(problem.database, products.queries), count - 1)
    is_own = problem.database[own] == products.queries
    scores[is_own, own[is_own]] = np.inf
    lowest = 2 * _kth_smallest_or_more(scores, problem.k) + norms * (1 - margin)
    # A neighbour's norm is at most twice the query's, plus twice their squared distance.
    highest = (np.maximum(lowest, 0) + 6 * margin * norms) / (1 - 4 * margin)
    highest += 8 * problem.space.rounding_error + _UNDERFLOW[scores.dtype.type]
    limits = ((highest - norms * (1 - margin)) / 2).astype(scores.dtype)
    found = np.flatnonzero(scores <= np.nextafter(limits, np.inf)[:, None])
    starts = np.arange(len(scores) + 1) * count
    counts = np.diff(found.searchsorted(starts))
    listed = np.full((len(scores), counts.max()), -1)
    listed[np.arange(counts.max()) < counts[:, None]] = found - np.repeat(starts[:-1], counts)
    return listed


def _kth_smallest_or_more(scores: np.ndarray, k: int) -> np.ndarray:
    """Among the minima of many groups, which are several times quicker to find."""
    if k == 1:
        return scores.min(axis=1).astype(np.float64)
    groups = max(128, 16 * k)
    if scores.shape[1] >= 2 * groups:
        whole = scores.shape[1] // groups * groups
        scores = scores[:, :whole].reshape(len(scores), -1, groups).min(axis=1)
    return np.partition(scores, k - 1, axis=1)[:, k - 1].astype(np.float64)


def _from_products(
    space: Space, products: Products, listed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The squared distances by float64 products, and which of them have too few digits."""
    norms = products.query_norms[:, None] + products.norms[listed]
    squared = norms - 2 * np.take_along_axis(products.values, listed, axis=1)
    squared[listed < 0] = np.inf
    if space.is_whole:
        return np.abs(np.rint(squared)), (norms * products.margin > 0.25) & (listed >= 0)
    return squared, squared * _MOST_CANCELLED <= norms
