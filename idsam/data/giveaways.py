"""The labels among an array's features. `tables/leaks.py` looks for them in a table."""

import numpy as np

from idsam.common.arrays import take
from idsam.common.phrases import listed
from idsam.data.batches import Examples
from idsam.data.dataset import ReadOptions, even_sample
from idsam.data.named_columns import column_names
from idsam.data.tables.names import option

_SAMPLE_VALUES = 2**22
_FEWEST_OTHERS = 10  # Rows outside the largest class. Among fewer, a match may be chance.
_SLIPS = 0.04


def doubts_of_label_columns(train: Examples, options: ReadOptions) -> list[str]:
    """A question if some columns have one value for each class, and so tell all classes apart."""
    sample = train.subset(even_sample(train.source, np.arange(len(train)), _SAMPLE_VALUES))
    _, classes, counts = np.unique(sample.labels, return_inverse=True, return_counts=True)
    num_others = len(sample) - counts.max()
    if num_others < _FEWEST_OTHERS or 2 * len(counts) > len(sample):
        return []
    rows = take(sample.source, sample.rows)
    usual = np.array([np.sort(rows[classes == c], 0)[n // 2] for c, n in enumerate(counts)])
    follows = (rows != usual[classes]).sum(axis=0) < _SLIPS * num_others
    columns = np.flatnonzero(follows & (usual != usual[0]).any(axis=0))
    if not len(columns) or len(np.unique(usual[:, columns], axis=0)) < len(counts):
        return []
    given = column_names(train.source)
    names = [given[at] if given else f"column{at + 1}" for at in columns]
    if set(names) & set(options.numbers):
        return []
    return [
        f"the labels can be read off {listed(names)}. Remove that from the array. "
        f"If it is a true feature, set {option('numbers')} to {names[0]}."
    ]
