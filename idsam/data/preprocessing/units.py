"""How columns of numbers are filled and scaled."""

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.common.errors import InputError
from idsam.data.preprocessing.ranges import NumberSurvey, Ranges, quantiles
from idsam.data.tables.names import option

# A new row goes no further from the mean than this many deviations, or than a training row did.
MIN_LIMIT = 10.0
# The square of an unscaled value must fit in float32.
MAX_UNSCALED = 1e18
_ROUNDING_NOISE = 1e-13


def count_missing(examples: Rows, ranges: Ranges, name: str, scale: str) -> int:
    """NaN and fill values. Values that cannot be used are refused on the way."""
    count = 0
    for place, block in blocks(examples, np.arange(len(examples)), "Checking"):
        values = ranges.cleaned(block)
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


def measure_units(
    examples: Rows, rows: np.ndarray, survey: NumberSurvey, scale: str
) -> tuple[list[np.ndarray], np.ndarray]:
    """The fill, centre, spread and limit of `examples[rows]`, and the columns that have gaps."""
    fill = np.nan_to_num(quantiles(survey.ordered, 0.5))
    low = np.fmin(np.fmin(survey.ranges.low, quantiles(survey.ordered, 0)), fill)
    high = np.fmax(np.fmax(survey.ranges.high, quantiles(survey.ordered, 1)), fill)
    # In units of the largest value nothing overflows, and around the median little cancels.
    size = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
    total, squares, has_gaps = np.zeros(len(fill)), np.zeros(len(fill)), np.zeros(len(fill), bool)
    for _, block in blocks(examples, rows, "Measuring columns"):
        offsets = survey.ranges.cleaned(block)
        offsets /= size
        offsets -= fill / size
        is_missing = np.isnan(offsets)
        np.copyto(offsets, 0, where=is_missing)
        has_gaps |= is_missing.any(axis=0)
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    if scale == "none":
        ones = np.ones(len(fill))
        return [fill, 0 * ones, ones, MAX_UNSCALED * ones], has_gaps
    shift = total / len(rows)
    mean = fill / size + shift
    deviation = np.sqrt(np.maximum(squares / len(rows) - shift**2, 0))
    varies = deviation > _ROUNDING_NOISE
    reach = np.maximum(high / size - mean, mean - low / size) / np.where(varies, deviation, 1)
    # Nothing was learnt about a constant column, so it stays at 0 whatever a new row holds.
    limit = np.where(varies, np.maximum(MIN_LIMIT, np.ceil(reach)), 0)
    return [fill, mean * size, np.where(varies, deviation * size, 1), limit], has_gaps
