"""Finished searches on disk, named by the content that was searched."""

import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from idsam.common.arrays import Rows
from idsam.common.cache import recall, remember

log = logging.getLogger(__name__)

NEIGHBOURS_VERSION = 1

Folder = str | os.PathLike[str]
Neighbours = tuple[np.ndarray, np.ndarray]  # Distances and indices, both (queries, k).


def content_name(array: Rows, digests: np.ndarray) -> bytes:
    """What stands for some rows of the array in an `identity`, given their `row_digests`."""
    return array.dtype.name.encode() + digests.tobytes()


def cache_file(folder: Folder, *identity: bytes) -> Path:
    """`identity` is everything that the answer depends on, but for k."""
    name = hashlib.sha256(b"".join(identity)).hexdigest()
    return Path(folder, f"neighbours-v{NEIGHBOURS_VERSION}", f"{name}.npz")


def cached(
    file: Path | None, k: int, search: Callable[[], Neighbours], is_shared: bool
) -> Neighbours:
    """The neighbours in `file` if it holds `k` or more, or else those of `search`, then stored.

    A search that the hosts share needs all of them, as soon as one lacks the answer.
    """
    if file is None:
        return search()
    found = _recall(file, k)
    if is_shared:
        from idsam.common.hosts import on_any_host  # It imports JAX.

        found = None if on_any_host(found is None)[0] else found
    if found is None:
        found = search()
        remember(file, distances=found[0], indices=found[1].astype(np.int32))
    return found


def _recall(file: Path, k: int) -> Neighbours | None:
    stored = recall(file, "distances", "indices")
    if stored is None or stored[0].shape[1] < k:
        return None
    log.info("Using the cached search of this data")
    distances, indices = stored
    return distances[:, :k], indices[:, :k].astype(np.int64)
