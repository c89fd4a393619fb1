"""How a column of categories becomes one feature for each."""

import logging
import re

import numpy as np

from idsam.common.phrases import counted, quoted
from idsam.data.array_likes import LazyRows
from idsam.data.tables.names import as_number, loose, match, natural_order, spellings
from idsam.data.tables.table import MAX_CATEGORIES, Table

log = logging.getLogger(__name__)


def choose_levels(name: str, counts: dict[str, int]) -> list[str]:
    """The most frequent values. Missing, which is "", counts as one."""
    for value, usual in spellings(counts)[:1]:
        log.warning("The column %r has both %r and %r, which are kept apart", name, usual, value)
    if len(counts) > MAX_CATEGORIES:
        message = "The column %r has %d categories. Only the %d most frequent are told apart"
        log.warning(message, name, len(counts), MAX_CATEGORIES)
    by_frequency = sorted(counts, key=lambda value: (-counts[value], value))
    return sorted(by_frequency[:MAX_CATEGORIES], key=natural_order)


def with_categories(numbers: np.ndarray, table: Table, levels: dict[str, list[str]]) -> LazyRows:
    """`numbers`, followed by the columns that have `levels`. An unseen category is all zeros."""
    # Only the feature that is 1 is held, or -1 for none.
    ones = np.empty((len(table), len(levels)), np.int32)
    width, unseen = numbers.shape[1], {}
    for number, (name, known) in enumerate(levels.items()):
        texts = table.columns[name].texts
        places = match(texts.values, known, _likeness)
        codes = np.array([-1 if at is None else at for at in places], np.int32)[texts.codes]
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

    def read(indices: np.ndarray) -> np.ndarray:
        block, places = np.zeros((len(indices), width), numbers.dtype), ones[indices]
        block[:, : numbers.shape[1]] = numbers[indices]
        block[np.nonzero(places >= 0)[0], places[places >= 0]] = 1
        return block

    return LazyRows(read, (len(table), width), numbers.dtype)


def _likeness(value: str) -> str:
    """Another file may write 1 for 01, or TRUE for true."""
    is_number = re.fullmatch(r"[+-]?\d{1,15}([.,]\d+)?", value)
    return repr(as_number(value)) if is_number else loose(value) or value
