"""A column of labels."""

import dataclasses
import re

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import counted
from idsam.data.tables.column import Column
from idsam.data.tables.names import loose, option, spellings
from idsam.data.tables.numbers import is_number

_RARE_SPELLING, _RARE_MARK = 0.2, 0.1


def read_labels(
    column: Column, source: str, is_settled: bool = False
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The labels as integers or text, which rows have one, and the doubts about them.

    `is_settled` is the user's word that each value is a class of its own.
    """
    if column.is_opaque:
        raise InputError(f"{source}: the column {column.name!r} must hold one class in each row.")
    texts, doubts = column.texts, []
    names = list(filter(None, texts.values))
    if not names:
        raise InputError(f"{source}: the column {column.name!r} is empty. See {option('labels')}.")
    as_classes = f"name {column.name!r} in {option('categories')}"
    if not column.notation.missing and not all(map(is_number, names)):
        notation = column.notation._replace(missing=frozenset({"", "?"}))
        literal = dataclasses.replace(column, notation=notation).texts
        marks = {v: n for v, n in literal.counts().items() if v.isalpha() and v not in names}
        are_regions = len(names) > 1 and all(re.fullmatch("[A-Z]{2}", v) for v in [*names, *marks])
        if is_settled or are_regions:
            texts, marks = literal, {}
        # NA may be a class beside Europe, and null beside alt. Beside yes and no, NA is none.
        for mark, count in marks.items():
            if mark[0].isupper() == names[0][0].isupper() and count > _RARE_MARK * len(texts.codes):
                doubts.append(
                    f"{counted(count, 'row')} have the label {mark!r}. If it is a class, "
                    f"{as_classes}; if they have no label, name {mark} in {option('missing')}."
                )
    # Many classes may differ in case alone, as phonetic symbols do, if none of them is rare.
    counts = {value: count for value, count in texts.counts().items() if value}
    are_few = len(set(map(loose, counts))) <= 3
    for value, usual in () if is_settled else spellings(counts):
        if are_few or counts[value] <= _RARE_SPELLING * counts[usual]:
            doubts.append(
                f"the labels {value!r} and {usual!r} are spelt almost alike. If they are one "
                f"class, spell them alike; if they are two, {as_classes}."
            )
            break
    if all(re.fullmatch(r"([+-]?(0|[1-9][0-9]{0,17}))?", value) for value in texts.values):
        values = np.array([int(value or 0) for value in texts.values], np.int64)
    else:
        values = np.array(texts.values)
    return values[texts.codes[texts.is_filled]], texts.is_filled, doubts
