"""How a column of categories becomes one feature for each."""

import logging
import re
from dataclasses import dataclass

import numpy as np

from idsam.common.phrases import counted, quoted
from idsam.data.tables.kinds import MAX_CATEGORIES
from idsam.data.tables.names import loose, natural_order, spellings
from idsam.data.tables.table import Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _OneHotRows:
    """Numbers, and then a 1 for each row's category. Only the categories' positions are held."""

    numbers: np.ndarray
    ones: np.ndarray  # (rows, columns of categories): the feature that is 1, or -1 for none.
    shape: tuple[int, int]

    @property
    def dtype(self) -> np.dtype:
        return self.numbers.dtype

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, indices: np.ndarray, /) -> np.ndarray:
        ones = self.ones[indices]
        block = np.zeros((len(ones), self.shape[1]), self.dtype)
        block[:, : self.numbers.shape[1]] = self.numbers[indices]
        block[np.nonzero(ones >= 0)[0], ones[ones >= 0]] = 1
        return block


def choose_levels(name: str, counts: dict[str, int]) -> list[str]:
    """The most frequent values. Missing, which is "", counts as one."""
    for value, usual in spellings(counts)[:1]:
        log.warning("The column %r has both %r and %r, which are kept apart", name, usual, value)
    if len(counts) > MAX_CATEGORIES:
        message = "The column %r has %d categories. Only the %d most frequent are told apart"
        log.warning(message, name, len(counts), MAX_CATEGORIES)
    by_frequency = sorted(counts, key=lambda value: (-counts[value], value))
    return sorted(by_frequency[:MAX_CATEGORIES], key=natural_order)


def with_categories(numbers: np.ndarray, table: Table, levels: dict[str, list[str]]) -> _OneHotRows:
    """`numbers`, followed by the columns that have `levels`. An unseen category is all zeros."""
    ones = np.empty((len(table), len(levels)), np.int32)
    width, unseen = numbers.shape[1], {}
    for number, (name, known) in enumerate(levels.items()):
        texts = table.columns[name].texts
        codes = _level_codes(texts.values, known)[texts.codes]
        ones[:, number] = np.where(codes < 0, -1, width + codes)
        width += len(known)
        if (codes < 0).any():
            unseen[name] = texts.counts(codes < 0)
    if unseen:
        column, values = next(iter(unseen.items()))
        log.warning(
            "%s: %s in %s with a category that was not learnt, such as %s in %r. Such a cell "
            "counts as none of the known categories",
            table.source,
            counted(sum(sum(counts.values()) for counts in unseen.values()), "cell"),
            counted(len(unseen), "column"),
            quoted([value or "(missing)" for value in values][:3]),
            column,
        )
    return _OneHotRows(numbers, ones, (len(table), width))


def _level_codes(values: list[str], levels: list[str]) -> np.ndarray:
    """Each value's position in `levels`, or -1.

    Another file may write 1 for 01, or TRUE for true. So a new spelling is taken for the one level
    that it is like, unless the file has that level too.
    """
    exact = {level: position for position, level in enumerate(levels)}
    likenesses = [_likeness(level) for level in levels]
    present = set(values)
    alike = {
        likeness: position
        for position, likeness in enumerate(likenesses)
        if likenesses.count(likeness) == 1 and levels[position] not in present
    }
    codes = [exact[v] if v in exact else alike.get(_likeness(v), -1) for v in values]
    return np.array(codes, np.int32)


def _likeness(value: str) -> str:
    is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]\d+)?", value)
    return repr(float(value.replace(",", "."))) if is_number else loose(value) or value
