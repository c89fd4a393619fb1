"""What tells one table from another, however it was saved."""

import hashlib
from collections.abc import Iterator

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.data.tables.names import loose
from idsam.data.tables.table import CATEGORY, EMPTY, NUMBER, Table, is_table


def table_fingerprint(examples: Rows, labels: np.ndarray) -> str:
    """A digest of the labels and the features, of a table or any rows. Values may be missing."""
    digest = hashlib.sha256("\0".join(map(str, labels.tolist())).encode())
    if is_table(examples):
        digest.update(b"".join(sorted(_feature_digests(examples))))
    else:
        digest.update(repr(examples.shape).encode())
        for _, block in blocks(examples, np.arange(len(examples)), "Checking"):
            digest.update(_number_bytes(block))
    return digest.hexdigest()


def _feature_digests(table: Table) -> Iterator[bytes]:
    for name in table.of_kind(NUMBER, CATEGORY, EMPTY):
        if table.kinds[name] == CATEGORY:
            texts = table.columns[name].texts
            content = "\0".join(texts.values).encode() + texts.codes.astype("<i4").tobytes()
        elif np.isnan(values := table.columns[name].numbers.values).all():
            continue
        else:  # A stored run may call a column empty whose few values are all in the test rows.
            content = _number_bytes(values)
        yield hashlib.sha256(loose(name).encode() + b"\0" + content).digest()


def _number_bytes(values: np.ndarray) -> bytes:
    """As float32, since a spreadsheet rounds the last digits. All NaNs are one, and both zeros."""
    with np.errstate(over="ignore"):
        rounded = values.astype("<f4") + np.float32(0)
    rounded[np.isnan(rounded)] = np.nan
    return rounded.tobytes()
