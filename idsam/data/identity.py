"""What tells one data set from another, wherever it lies."""

import hashlib

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, row_size

_FINGERPRINT_VALUES = 2**28


def fingerprint(examples: Rows, labels: np.ndarray, *, from_pictures: bool) -> str:
    """A digest of the content, wherever it lies. NaN and infinity are refused on the way.

    Large sets of pictures are slow to decode, so an even sample stands for them.
    """
    rows = np.arange(len(examples))
    if from_pictures:
        rows = rows[:: 1 + len(rows) * row_size(examples) // _FINGERPRINT_VALUES]
    digest = hashlib.sha256(repr(examples.shape).encode() + labels.astype("<i4").tobytes())
    for place, block in blocks(examples, rows, "Checking"):
        check_finite(block, rows[place])
        digest.update(block.data)
    return digest.hexdigest()
