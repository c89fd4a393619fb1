"""What tells one data set from another, wherever it lies and however it was saved."""

import hashlib
from collections.abc import Iterator

import numpy as np

from idsam.common.arrays import Rows, blocks, check_finite
from idsam.common.progress import progress
from idsam.data.dataset import even_sample
from idsam.data.images.pictures import Pictures
from idsam.data.tables.names import loose
from idsam.data.tables.table import CATEGORY, EMPTY, NUMBER, Table, is_table

_FINGERPRINT_VALUES = 2**28


def fingerprint(examples: Rows, labels: np.ndarray, *, from_pictures: bool) -> str:
    """A digest of the content, wherever it lies. NaN and infinity are refused on the way.

    Large sets of pictures are slow to decode, so an even sample stands for them.
    """
    rows = np.arange(len(examples))
    rows = even_sample(examples, rows, _FINGERPRINT_VALUES) if from_pictures else rows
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
    sample = even_sample(examples, np.arange(len(examples)), _FINGERPRINT_VALUES)
    for row in progress(sample.tolist(), "Checking files", unit="file"):
        digest.update(examples.paths[row].read_bytes())
    return digest.hexdigest()


def table_fingerprint(examples: Rows, labels: np.ndarray) -> str:
    """A digest of the labels and the features, of a table or any rows. Values may be missing."""
    digest = hashlib.sha256("\0".join(map(str, labels.tolist())).encode())
    if is_table(examples):
        digest.update(b"".join(sorted(_feature_digests(examples))))
    else:
        digest.update(repr(examples.shape).encode())
        for _, block in blocks(examples, np.arange(len(examples)), "Checking"):
            digest.update(comparable(block).tobytes())
    return digest.hexdigest()


def _feature_digests(table: Table) -> Iterator[bytes]:
    for name in table.of_kind(NUMBER, CATEGORY, EMPTY):
        if table.kinds[name] == CATEGORY:
            texts = table.columns[name].texts
            content = "\0".join(texts.values).encode() + texts.codes.astype("<i4").tobytes()
        elif np.isnan(values := table.columns[name].numbers.values).all():
            continue
        else:  # A stored run may call a column empty whose few values are all in the test rows.
            content = comparable(values).tobytes()
        yield hashlib.sha256(loose(name).encode() + b"\0" + content).digest()


def comparable(values: np.ndarray) -> np.ndarray:
    """As float32, since saving may round the last digits. All NaNs are one, and both zeros."""
    with np.errstate(over="ignore"):
        rounded = values.astype("<f4") + np.float32(0)
    rounded[np.isnan(rounded)] = np.nan
    return rounded


def _shape_and_labels(examples: Rows, labels: np.ndarray) -> bytes:
    return repr(examples.shape).encode() + labels.astype("<i4").tobytes()
