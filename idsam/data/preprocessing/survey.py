"""One pass over the training rows' numbers: their ranges, fill values and units."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.common.phrases import counted
from idsam.data.preprocessing.ranges import FEWEST_CELLS, MAX_UNSCALED, Ranges, is_among, quantiles
from idsam.data.tables.names import option

# A new row goes no further from the mean than this many deviations, or than a training row did.
MIN_LIMIT = 10.0
_ROUNDING_NOISE = 1e-13


class NumberSurvey(NamedTuple):
    ranges: Ranges
    fill_values: list[dict[str, Any]]  # Each with its `value`, `num_cells` and `columns`.
    ordered: np.ndarray  # (columns, rows): a sample, cleaned and sorted, with NaN last.
    doubts: list[str]

    def speck_sizes(self) -> np.ndarray:
        """For each column, a size that its values other than 0 seldom fall below."""
        sizes = np.sort(np.where(self.ordered == 0, np.nan, np.abs(self.ordered)))
        return np.nan_to_num(np.minimum(quantiles(sizes, 0.05), quantiles(sizes, 0.5) / 10))

    def units(self, examples: Rows, rows: np.ndarray, scale: str) -> list[np.ndarray]:
        """The fill, centre, spread and limit of `examples[rows]`, and which columns have gaps."""
        fill = np.nan_to_num(quantiles(self.ordered, 0.5))
        low = np.fmin(np.fmin(self.ranges.low, quantiles(self.ordered, 0)), fill)
        high = np.fmax(np.fmax(self.ranges.high, quantiles(self.ordered, 1)), fill)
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
        for at in np.flatnonzero(is_among(ends, fills).any(axis=0) | bool(missing)).tolist():
            is_suspect = is_among(block[:, at], fills)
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


def _odd_extremes(ordered: np.ndarray, names: Sequence[str], known: list[float]) -> Iterator[str]:
    """A question for each value that lies far from the rest of a column, as a fill value would."""
    count, asked = np.isfinite(ordered).sum(axis=1), set()
    for share in (0, 1):
        extremes = quantiles(ordered, share)
        is_extreme = ordered == extremes[:, None]
        others, repeats = np.where(is_extreme, np.nan, ordered), is_extreme.sum(axis=1)
        low, high = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
        with np.errstate(all="ignore"):
            gaps = np.maximum(low - extremes, extremes - high) / (high - low)
        is_repeated = repeats >= np.maximum(FEWEST_CELLS, count / 100)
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
