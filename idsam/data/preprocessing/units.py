"""How columns of numbers are filled and scaled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idsam.common.arrays import Rows, blocks, row_size, take
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.tables.table import Table, option

# A new row goes no further from the mean than this many deviations, or than a training row did.
MIN_LIMIT = 10.0
# The square of an unscaled value must fit in float32.
MAX_UNSCALED = 1e18
BLOCK_CELLS = 2**21
_MEDIAN_SAMPLE_VALUES = 2**23
_ROUNDING_NOISE = 1e-13


class Units(NamedTuple):
    """For each column: `clip((value - centre) / spread, -limit, limit)`, with `fill` for NaN."""

    fill: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    limit: np.ndarray

    def apply(self, block: np.ndarray) -> np.ndarray:
        values = block.astype(np.float64)
        np.copyto(values, self.fill, where=np.isnan(values))
        with np.errstate(over="ignore"):
            values -= self.centre
            values /= self.spread
        return np.clip(values, -self.limit, self.limit, out=values)


@dataclass(frozen=True)
class ScaledRows:
    """An array's rows, filled and scaled as they are asked for."""

    source: Rows
    units: Units
    order: np.ndarray | None  # Of the columns.
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        scaled = self.units.apply(take(self.source, indices)).astype(self.dtype, copy=False)
        return scaled if self.order is None else scaled[:, self.order]


def scaled_numbers(
    table: Table, positions: list[int], units: Units, dtype: np.dtype
) -> tuple[np.ndarray, int]:
    """Some columns of a table as one array, and how many of its cells were filled."""
    scaled, num_filled = np.empty((len(table), len(positions)), dtype), 0
    step = max(8, BLOCK_CELLS // len(table))
    for start in progress(range(0, len(positions), step), "Scaling columns", unit="block"):
        part = slice(start, start + step)
        block = np.stack([table.checked(at, table.parse(at), "") for at in positions[part]]).T
        num_filled += int(np.isnan(block).sum())
        scaled[:, part] = Units(*(each[part] for each in units)).apply(block)
    return scaled, num_filled


def count_missing(examples: Rows, rows: np.ndarray, name: str, scale: str) -> int:
    """The NaNs in `examples[rows]`. Values that cannot be used are refused on the way."""
    if examples.dtype.kind != "f":
        return 0
    count = 0
    for place, block in blocks(examples, rows, "Checking"):
        if (is_infinite := np.isinf(block)).any():
            row, column = np.argwhere(is_infinite)[0]
            raise InputError(
                f"{name}: row {rows[place][row]}, column {column} is infinite. Correct it, or mark "
                "it as missing with NaN."
            )
        if scale == "none":
            check_unscaled(block, name)
        count += int(np.isnan(block).sum())
    return count


def check_unscaled(values: np.ndarray, name: str) -> None:
    if (largest := float(np.fmax.reduce(np.abs(values), axis=None))) > MAX_UNSCALED:
        raise InputError(
            f"{name} holds a value of size {largest:.3g}, and the limit without scaling is "
            f"{MAX_UNSCALED:.0e}. Set {option('scale')} to standard."
        )


def measure_units(examples: Rows, rows: np.ndarray, scale: str) -> Units:
    """From `examples[rows]`, in which NaN is missing. Infinity is for the caller to refuse."""
    step = 1 + len(rows) * row_size(examples) // _MEDIAN_SAMPLE_VALUES
    fill = _medians(take(examples, rows[::step]))
    if scale == "none":
        ones = np.ones(len(fill))
        return Units(fill, 0 * ones, ones, MAX_UNSCALED * ones)
    low, high = fill, fill
    for _, block in blocks(examples, rows, "Measuring columns"):
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    # In units of the largest value nothing overflows, and around the median little cancels.
    size = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
    total, squares = np.zeros(len(fill)), np.zeros(len(fill))
    for _, block in blocks(examples, rows, "Measuring columns"):
        offsets = block / size - fill / size
        np.copyto(offsets, 0, where=np.isnan(offsets))
        total += offsets.sum(axis=0)
        squares += np.einsum("ij,ij->j", offsets, offsets)
    shift = total / len(rows)
    mean = fill / size + shift
    deviation = np.sqrt(np.maximum(squares / len(rows) - shift**2, 0))
    varies = deviation > _ROUNDING_NOISE
    reach = np.maximum(high / size - mean, mean - low / size) / np.where(varies, deviation, 1)
    # Nothing was learnt about a constant column, so it stays at 0 whatever a new row holds.
    limit = np.where(varies, np.maximum(MIN_LIMIT, np.ceil(reach)), 0)
    return Units(fill, mean * size, np.where(varies, deviation * size, 1), limit)


def _medians(sample: np.ndarray) -> np.ndarray:
    """Of each column's finite values, or 0. `np.nanmedian` would loop over the columns."""
    ordered = np.array(sample.T, np.float64, order="C")
    ordered[np.isinf(ordered)] = np.nan
    ordered.sort()
    counts = np.isfinite(ordered).sum(axis=1)
    columns = np.arange(len(ordered))
    middle = ordered[columns, (counts - 1) // 2] / 2 + ordered[columns, counts // 2] / 2
    return np.where(counts > 0, middle, 0.0)
