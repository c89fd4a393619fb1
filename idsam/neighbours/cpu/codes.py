"""Points rounded to bytes, each with a step of its own, and how far that moved them.

Two points are at least as far apart as their codes, less those two rounding errors.
"""

import math
from typing import NamedTuple

import numpy as np

from idsam.neighbours.cpu.compiling import FORM, compiled, step, summing
from idsam.neighbours.cpu.instructions import CHUNK_LINES, ERROR, NORM, STEP
from idsam.neighbours.spaces import Stored

PANEL = FORM.panel
SLACK = 2.0**-20  # Sixteen roundings in float32: twice as many as any term of the bound has.
_LARGEST_CODE, _OFFSET, _HAS_SHORT_SUMS = FORM.largest_code, FORM.offset, FORM.has_short_sums
# By Cauchy-Schwarz, codes no longer than these have products that fit 16 bits, and 32. Rounding
# lengthens the 64 codes of half a chunk by at most 4, and 2**24 codes by 2,048.
_LONGEST_HALF, _LONGEST = 181 - 4, 46_340 - 2_100
# Between these lengths, the bound neither underflows nor overflows in float32.
_SHORTEST_POINT, _LONGEST_POINT = 1e-12, 1e15


class Codes(NamedTuple):
    """Panels of points, laid out as `instructions` says."""

    words: np.ndarray  # (panels, chunks, lines, PANEL) int32
    measures: np.ndarray  # (panels, 3, PANEL) float32


def blank_codes(count: int, width: int) -> Codes:
    panels, lines = math.ceil(count / PANEL), math.ceil(width / 4)
    chunks = math.ceil(lines / CHUNK_LINES)
    shape = (panels, chunks, 1 + math.ceil(lines / chunks), PANEL)
    measures = np.zeros((panels, 3, PANEL), np.float32)
    measures[:, NORM] = np.inf  # Padding is far from everything.
    return Codes(aligned_zeros(shape), measures)


def aligned_zeros(shape: tuple[int, ...]) -> np.ndarray:
    """Words that start on a cache line, since a load across two lines costs double."""
    spare = np.zeros(math.prod(shape) + 16, np.int32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + math.prod(shape)].reshape(shape)


def encode(codes: Codes, first: int, values: np.ndarray, errors: np.ndarray) -> None:
    """Codes for float32 `values`, from slot `first` on. `errors` bound those already in them."""
    _, chunks, lines, _ = codes.words.shape
    padded = np.zeros((2 * chunks, 2 * (lines - 1)), np.float32)  # By halves of chunks.
    rounded = np.zeros(padded.shape, np.int8)
    _encode(codes, first, values, errors, padded, rounded, rounded.view(np.uint16))


@compiled
def centre_rows(
    points: Stored, first: int, centre: np.ndarray, scale: float, out: np.ndarray
) -> None:
    """Some features of the points, from `first` on, as `(point - centre) * scale`."""
    middle = centre[first : first + out.shape[1]]
    for at in range(len(out)):
        row, factor, values = points.rows[points.places[at]][first:], points.factors[at], out[at]
        for feature in range(len(values)):
            values[feature] = (row[feature] * factor - middle[feature]) * scale


@compiled
def _encode(
    codes: Codes,
    first: int,
    values: np.ndarray,
    errors: np.ndarray,
    padded: np.ndarray,
    rounded: np.ndarray,
    pairs: np.ndarray,
) -> None:
    for row in range(len(values)):
        panel, lane = divmod(first + row, PANEL)
        _cut_in_halves(values[row], padded)
        length, size = _length_and_step(padded)
        if not _SHORTEST_POINT < length < _LONGEST_POINT:
            # Its code stays zero. A far point, or one that overflowed, is then always measured.
            error = 2 * _SHORTEST_POINT if length <= _SHORTEST_POINT else np.inf
            size, norm = np.float32(0), 0.0
        else:
            norm, error = _round(padded, size, rounded)
            error += SLACK * length
            _interleave(rounded, pairs, codes.words[panel], lane)
        codes.measures[panel, STEP, lane] = size
        codes.measures[panel, NORM, lane] = norm * (1 - SLACK)
        total = (error + errors[row]) * (1 + SLACK)
        codes.measures[panel, ERROR, lane] = total if total < _LONGEST_POINT else np.inf


@step
def _cut_in_halves(values: np.ndarray, padded: np.ndarray) -> None:
    for half in range(len(padded)):
        source, target = values[half * padded.shape[1] :], padded[half]
        for at in range(min(len(source), len(target))):
            target[at] = source[at]


@summing
def _squared_length(values: np.ndarray) -> np.float32:
    total = np.float32(0)
    for at in range(len(values)):
        total += values[at] * values[at]
    return total


@step
def _largest(values: np.ndarray) -> np.float32:
    largest = np.int32(0)  # Positive floats order as their bits do, and those compare in vectors.
    for at in range(len(values)):
        largest = max(largest, np.int32(np.float32(values[at]).view(np.int32) & 0x7FFFFFFF))
    return np.int32(largest).view(np.float32)


@step
def _length_and_step(halves: np.ndarray) -> tuple[float, np.float32]:
    """The finest step at which no product of two codes overflows."""
    total, longest, largest = 0.0, 0.0, 0.0
    for half in range(len(halves)):
        squared = _squared_length(halves[half])
        total, longest = total + squared, max(longest, squared)
        largest = max(largest, _largest(halves[half]))
    size = max(largest / _LARGEST_CODE, math.sqrt(total) / _LONGEST)
    if _HAS_SHORT_SUMS:
        size = max(size, math.sqrt(longest) / _LONGEST_HALF)
    return math.sqrt(total), np.float32(size)


@step
def _round(halves: np.ndarray, size: np.float32, rounded: np.ndarray) -> tuple[float, float]:
    """The codes' squared length and their error. `halves` is left with what rounding took off."""
    inverse, norm, error = np.float32(1) / size, 0.0, 0.0
    for half in range(len(halves)):
        values, codes, squares = halves[half], rounded[half], np.int32(0)
        for at in range(len(values)):
            steps = values[at] * inverse
            nearest = np.rint(steps)
            code = np.int32(nearest)
            values[at], codes[at] = steps - nearest, code
            squares = np.int32(squares + code * code)
        norm, error = norm + squares, error + _squared_length(values)
    return norm * np.float64(size) ** 2, math.sqrt(error) * np.float64(size) * (1 + 4 * SLACK)


@step
def _total(codes: np.ndarray) -> np.int32:
    total = np.int32(0)
    for at in range(len(codes)):
        total = np.int32(total + codes[at])
    return total


@step
def _interleave(rounded: np.ndarray, pairs: np.ndarray, words: np.ndarray, lane: int) -> None:
    """A word has a pair of codes from each half of the chunk, for each of its short sums."""
    for chunk in range(len(words)):
        low, high = -_OFFSET * _total(rounded[2 * chunk]), -_OFFSET * _total(rounded[2 * chunk + 1])
        words[chunk, 0, lane] = (low & 0xFFFF) | (high << 16) if _HAS_SHORT_SUMS else low + high
        for line in range(pairs.shape[1]):
            low, high = np.int64(pairs[2 * chunk, line]), np.int64(pairs[2 * chunk + 1, line])
            words[chunk, 1 + line, lane] = low | (high << 16)
