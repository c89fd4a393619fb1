"""Each column's range and scale, and what lies far outside it: fill values and other units."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks, take
from idsam.common.errors import InputError
from idsam.common.phrases import counted
from idsam.data.dataset import even_sample
from idsam.data.tables.names import as_number, option

_NINES = [10.0**digits - 1 for digits in range(3, 10)] + [999.9, 999.99, 9999.9, 9999.99, 999.25]
_SURVEY_CODES = [7777, 8888, 9997, 9998, 77777, 88888]
_EXTREMES = [32767, 32768, 65535, 2**31, 1e20, 1e30, 1e35, 1e36, 9.96921e36, 3.4028235e38]
_EITHER_SIGN = np.outer([1, -1], _NINES + _SURVEY_CODES + _EXTREMES)
_USUAL_FILLS = np.array([-99, -99.9, -99.99, *_EITHER_SIGN.flat], "f4")
_SAMPLE_VALUES = 2**23
_FEWEST_ROWS, _FEWEST_CELLS = 10, 5
# A new row goes no further from the mean than this many deviations, or than a training row did.
MIN_LIMIT = 10.0
# The square of an unscaled value must fit in float32.
MAX_UNSCALED = 1e18
_ROUNDING_NOISE = 1e-13


class Ranges(NamedTuple):
    """Without the fill values. NaN for a column of nothing else, or where no range was stored."""

    low: np.ndarray
    high: np.ndarray
    missing: Sequence[str] = ()  # The user's fill values, in place of the usual ones.

    @property
    def fills(self) -> np.ndarray:
        """The reader has taken care of words. Here they become NaN, which equals nothing."""
        return np.array(list(map(as_number, self.missing)), "f4") if self.missing else _USUAL_FILLS

    def is_fill(self, block: np.ndarray) -> np.ndarray:
        """A usual fill value counts only far from its column's other values."""
        if self.missing:
            return _is_among(block, self.fills)
        with np.errstate(all="ignore"):
            span = np.where(self.high > self.low, self.high - self.low, np.nan)
            floor, ceiling = np.where(self.low >= 0, 0, self.low - span / 4), self.high + 3 * span
        is_far = (block < floor) | (block > np.maximum(ceiling, 0))
        if is_far.any():
            is_far[is_far] = _is_among(block[is_far], _USUAL_FILLS)
        return is_far

    def cleaned(self, block: np.ndarray) -> np.ndarray:
        """A copy in float64, with NaN for the fill values."""
        values = block.astype(np.float64)
        np.copyto(values, np.nan, where=self.is_fill(values))
        return values

    def sorted_sample(self, examples: Rows, rows: np.ndarray) -> np.ndarray:
        sample = take(examples, even_sample(examples, rows, _SAMPLE_VALUES))
        ordered = np.ascontiguousarray(self.cleaned(sample).T)
        ordered[np.isinf(ordered)] = np.nan
        ordered.sort()
        return ordered

    def count_missing(self, examples: Rows, name: str, scale: str) -> int:
        """NaN and fill values. Values that cannot be used are refused on the way."""
        count = 0
        for place, block in blocks(examples, np.arange(len(examples)), "Checking"):
            values = self.cleaned(block)
            largest = np.fmax.reduce(np.abs(values), axis=None, initial=0)
            if np.isinf(largest):
                row, column = np.argwhere(np.isinf(values))[0]
                raise InputError(
                    f"{name}: row {place.start + row}, column {column} is infinite. Correct it, or "
                    "mark it as missing with NaN."
                )
            if scale == "none" and largest > MAX_UNSCALED:
                raise InputError(
                    f"{name} holds a value of size {largest:.3g}, and the limit without scaling is "
                    f"{MAX_UNSCALED:.0e}. Set {option('scale')} to standard."
                )
            count += int(np.isnan(values).sum())
        return count

    def misfits(self, examples: Rows, specks: np.ndarray) -> dict[int, tuple[float, float]]:
        """The new ranges of the columns that lie far outside their range, or are a speck of it."""
        if len(examples) < _FEWEST_ROWS:
            return {}
        ordered = self.sorted_sample(examples, np.arange(len(examples)))
        values, span = ordered.T, self.high - self.low
        is_telling = np.abs(values) > 0  # Zero is the same in any unit.
        count = is_telling.sum(axis=0)
        is_judged = (count >= max(_FEWEST_CELLS, len(values) / 10)) & (span > 0)
        is_outside = is_telling & ((values < self.low - span) | (values > self.high + span))
        is_far = is_judged & (is_outside.sum(axis=0) >= 0.8 * count)
        is_small = is_telling & (np.abs(values) < specks)
        is_speck = is_judged & (is_small.sum(axis=0) >= 0.9 * count)
        lows, highs = _quantiles(ordered, 0), _quantiles(ordered, 1)
        is_speck &= lows < highs  # One value, given many times, may be small by chance.
        # Among hundreds of features, one may well be faint in a batch of similar examples.
        is_speck &= is_speck.sum() > len(specks) // 100
        return {at: (lows[at], highs[at]) for at in np.flatnonzero(is_far | is_speck).tolist()}


class NumberSurvey(NamedTuple):
    ranges: Ranges
    fill_values: list[dict[str, Any]]  # Each with its `value`, `num_cells` and `columns`.
    ordered: np.ndarray  # (columns, rows): a sample, cleaned and sorted, with NaN last.
    doubts: list[str]

    def speck_sizes(self) -> np.ndarray:
        """For each column, a size that its values other than 0 seldom fall below."""
        sizes = np.sort(np.where(self.ordered == 0, np.nan, np.abs(self.ordered)))
        return np.nan_to_num(np.minimum(_quantiles(sizes, 0.05), _quantiles(sizes, 0.5) / 10))

    def units(self, examples: Rows, rows: np.ndarray, scale: str) -> list[np.ndarray]:
        """The fill, centre, spread and limit of `examples[rows]`, and which columns have gaps."""
        fill = np.nan_to_num(_quantiles(self.ordered, 0.5))
        low = np.fmin(np.fmin(self.ranges.low, _quantiles(self.ordered, 0)), fill)
        high = np.fmax(np.fmax(self.ranges.high, _quantiles(self.ordered, 1)), fill)
        # In units of the largest value nothing overflows, and around the median little cancels.
        size = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
        (total, squares), has_gaps = np.zeros((2, len(fill))), np.zeros(len(fill), bool)
        for _, block in blocks(examples, rows, "Measuring columns"):
            offsets = self.ranges.cleaned(block)
            offsets /= size
            offsets -= fill / size
            is_missing = np.isnan(offsets)
            np.copyto(offsets, 0, where=is_missing)
            has_gaps |= is_missing.any(axis=0)
            total += offsets.sum(axis=0)
            squares += np.einsum("ij,ij->j", offsets, offsets)
        if scale == "none":
            ones = np.ones(len(fill))
            return [fill, 0 * ones, ones, MAX_UNSCALED * ones, has_gaps]
        shift = total / len(rows)
        mean = fill / size + shift
        deviation = np.sqrt(np.maximum(squares / len(rows) - shift**2, 0))
        varies = deviation > _ROUNDING_NOISE
        reach = np.maximum(high / size - mean, mean - low / size) / np.where(varies, deviation, 1)
        # Nothing was learnt about a constant column, so it stays at 0 whatever a new row holds.
        limit = np.where(varies, np.maximum(MIN_LIMIT, np.ceil(reach)), 0)
        return [fill, mean * size, np.where(varies, deviation * size, 1), limit, has_gaps]


def survey_numbers(
    examples: Rows, rows: np.ndarray, missing: Sequence[str] = (), names: Sequence[str] = ()
) -> NumberSurvey:
    names = names or [f"column{at + 1}" for at in range(examples.shape[1])]
    low = high = np.full(len(names), np.nan)
    fills, suspects = Ranges(low, high, missing).fills, Counter[tuple[float, int]]()
    for _, block in blocks(examples, rows, "Measuring columns"):
        ends = np.stack([np.fmin.reduce(block), np.fmax.reduce(block)]).astype(np.float64)
        for at in np.flatnonzero(_is_among(ends, fills).any(axis=0) | bool(missing)).tolist():
            is_suspect = _is_among(block[:, at], fills)
            suspects.update((value, at) for value in block[is_suspect, at].tolist())
            others = np.append(block[~is_suspect, at], np.nan)
            ends[:, at] = np.fmin.reduce(others), np.fmax.reduce(others)
        low, high = np.fmin(low, ends[0]), np.fmax(high, ends[1])
    ranges = Ranges(low, high, missing)
    found: dict[float, dict[str, Any]] = {}
    for (value, at), count in suspects.most_common():
        if Ranges(low[at], high[at], missing).is_fill(np.array([value]))[0]:
            value = float(f"{value:.7g}")
            entry = found.setdefault(value, {"value": value, "num_cells": 0, "columns": []})
            entry["num_cells"] += count
            entry["columns"].append(names[at])
    ordered = ranges.sorted_sample(examples, rows)
    doubts = [] if missing else list(_odd_extremes(ordered, names, list(found)))
    return NumberSurvey(ranges, list(found.values()), ordered, doubts)


def _quantiles(ordered: np.ndarray, share: float) -> np.ndarray:
    """Of sorted rows with NaN last. `np.nanquantile` would loop over them."""
    place = share * np.maximum(np.isfinite(ordered).sum(axis=1) - 1, 0)
    each, below, above = np.arange(len(ordered)), np.floor(place), np.ceil(place)
    return ordered[each, below.astype(int)] / 2 + ordered[each, above.astype(int)] / 2


def _is_among(values: np.ndarray, fills: np.ndarray) -> np.ndarray:
    """In float32, to which a file may have rounded them."""
    with np.errstate(over="ignore"):
        return np.isin(values.astype("f4"), fills)


def _odd_extremes(ordered: np.ndarray, names: Sequence[str], known: list[float]) -> Iterator[str]:
    """A question for each value that lies far from the rest of a column, as a fill value would."""
    count, asked = np.isfinite(ordered).sum(axis=1), set()
    for share in (0, 1):
        extremes = _quantiles(ordered, share)
        is_extreme = ordered == extremes[:, None]
        others, repeats = np.where(is_extreme, np.nan, ordered), is_extreme.sum(axis=1)
        low, high = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
        with np.errstate(all="ignore"):
            gaps = np.maximum(low - extremes, extremes - high) / (high - low)
        is_repeated = repeats >= np.maximum(_FEWEST_CELLS, count / 100)
        # 99, and a negative code among positive values, need lie less far out.
        least = np.select([(extremes < 0) & (low > 0), extremes == 99], [0.25, 1.5], 10)
        is_odd = (gaps > np.where(is_repeated, least, 1e6)) & (high > low) & (extremes != 0)
        for at in np.flatnonzero(is_odd & (repeats <= count / 2)).tolist():
            if (value := extremes[at]) not in asked:
                asked.add(value)
                if_missing = ",".join(f"{each:.9g}" for each in [value, *known])
                yield (
                    f"{value:.7g} fills {counted(repeats[at], 'cell')} of {names[at]!r}, far from "
                    f"the others ({low[at]:.4g} to {high[at]:.4g}). If it means missing, set "
                    f"{option('missing')} to {if_missing}; if it is a measurement, to "
                    f"{if_missing.partition(',')[2] or 'nan'}."
                )
