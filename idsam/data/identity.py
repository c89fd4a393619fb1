"""What tells one data set from another, wherever it lies."""

import hashlib

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite, row_size
from idsam.common.progress import progress
from idsam.data.images.pictures import Pictures

_FINGERPRINT_VALUES = 2**28


def fingerprint(examples: Rows, labels: np.ndarray, *, from_pictures: bool) -> str:
    """A digest of the content, wherever it lies. NaN and infinity are refused on the way.

    Large sets of pictures are slow to decode, so an even sample stands for them.
    """
    rows = _even_sample(examples) if from_pictures else np.arange(len(examples))
    digest = hashlib.sha256(_shape_and_labels(examples, labels))
    for place, block in blocks(examples, rows, "Checking"):
        check_finite(block, rows[place])
        digest.update(block.data)
    return digest.hexdigest()


def file_fingerprint(examples: Rows, labels: np.ndarray) -> str | None:
    """A digest of picture files that no decoder has a say in, or None for other examples.

    It covers every file's size, and the bytes of the files that `fingerprint` decodes.
    """
    if not isinstance(examples, Pictures) or examples.paths is None:
        return None
    digest = hashlib.sha256(_shape_and_labels(examples, labels))
    digest.update(np.array([path.stat().st_size for path in examples.paths], "<i8").tobytes())
    for row in progress(_even_sample(examples).tolist(), "Checking files", unit="file"):
        digest.update(examples.paths[row].read_bytes())
    return digest.hexdigest()


def _even_sample(examples: Rows) -> np.ndarray:
    step = 1 + len(examples) * row_size(examples) // _FINGERPRINT_VALUES
    return np.arange(0, len(examples), step)


def _shape_and_labels(examples: Rows, labels: np.ndarray) -> bytes:
    return repr(examples.shape).encode() + labels.astype("<i4").tobytes()
