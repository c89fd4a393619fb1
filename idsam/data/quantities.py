"""Labels that measure something, and so are no classes."""

import re
from collections.abc import Sequence

import numpy as np

from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions
from idsam.data.tables.names import LABEL_NAMES, loose

_FEW_CLASSES = 20
_NUMBER = re.compile(r"\W{0,2}(?!0\d)\d[\d.,' ]*(e[+-]?\d+)?\W{0,2}", re.IGNORECASE)


def check_not_quantity(names: Sequence[str], counts: np.ndarray, options: ReadOptions) -> None:
    """Refuse many different numbers, unless they count classes of about one size from 0 or 1."""
    called = ("labels", loose(options.labels)) if options.labels else LABEL_NAMES
    if len(names) <= _FEW_CLASSES or any(loose(name) in called for name in options.categories):
        return
    is_counted = any(set(names) == set(map(str, range(n, n + len(names)))) for n in (0, 1))
    # Drawing the rows at random would already give the counts a variance of their mean.
    are_even = counts.var() - counts.mean() <= (0.4 * counts.mean()) ** 2
    are_numbers = all(map(_NUMBER.fullmatch, names)) and not (is_counted and are_even)
    if are_numbers or len(names) > counts.sum() / 2:
        raise InputError(
            f"The labels have {len(names):,} different values in {counts.sum():,} rows, such as "
            f"{names[0]} and {names[-1]}, so they are a quantity or names, and no classes. "
            "Regression is out of scope: group the values, or name another column with "
            "--config.data.labels. If they are classes, set --config.data.categories=labels."
        )
