"""What tells one table from another, however it was saved."""

import hashlib
from collections.abc import Iterator

import numpy as np

from idsam.common.arrays import Rows, blocks
from idsam.data.tables import kinds
from idsam.data.tables.names import loose
from idsam.data.tables.table import Table, is_table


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
    for position, verdict, numbers in kinds.columns_with_kinds(table):
        if verdict.kind == kinds.NUMBER and numbers is not None:
            content = _number_bytes(numbers.values)
        elif verdict.kind == kinds.CATEGORY:
            texts = table.cells(position).texts()
            content = "\0".join(texts.values).encode() + texts.codes.astype("<i4").tobytes()
        else:
            continue
        yield hashlib.sha256(loose(table.names[position]).encode() + b"\0" + content).digest()


def _number_bytes(values: np.ndarray) -> bytes:
    """As float32, since a spreadsheet rounds the last digits. All NaNs are one, and both zeros."""
    with np.errstate(over="ignore"):
        rounded = values.astype("<f4") + np.float32(0)
    rounded[np.isnan(rounded)] = np.nan
    return rounded.tobytes()
