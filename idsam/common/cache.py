"""Results that can be computed again. A failure here costs time, and nothing else."""

import contextlib
import functools
import logging
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.storage import CACHE_VERSION, cache_directory, replacing

log = logging.getLogger(__name__)

MAX_IDLE_SECONDS = 30 * 24 * 3600
MAX_BYTES = 10**10
# The folder may hold a user's files too, and TFDS sets, which only a download brings back.
_PRUNED = (
    *(f"{kind}-v[0-9]*/**/*.np[yz]" for kind in ("neighbours", "features", "labels", "copies")),
    "compiled/*-cache",
)


def recall(file: Path, *names: str) -> list[np.ndarray] | None:
    """Some arrays of an entry, or None if there is no such entry. A damaged one is removed."""
    if not file.exists():
        return None
    try:
        with file.open("rb") as stream, np.load(stream) as stored:
            arrays = [stored[name] for name in names]
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        log.warning("The cached file %s is damaged (%s), so it is made again", file, error)
        discard(file)
        return None
    with contextlib.suppress(OSError):
        file.touch()
    return arrays


def remember(file: Path, **arrays: Any) -> None:
    try:
        with replacing(file) as stream:
            np.savez(stream, format_version=CACHE_VERSION, **arrays)
    except OSError as error:
        log.warning("The result could not be cached in %s: %s", file.parent, error)
    prune_once(cache_directory())


@functools.cache
def prune_once(folder: Path) -> None:
    """A job may write thousands of entries, and pruning looks at every one."""
    prune(folder)


def prune(folder: Path) -> None:
    """Remove the entries that have long been idle, and the idlest of those past the size limit."""
    entries = []
    for pattern in _PRUNED:
        for file in folder.glob(pattern):
            with contextlib.suppress(OSError):  # Another process may be pruning too.
                status = file.stat()
                entries.append((max(status.st_atime, status.st_mtime), status.st_size, file))
    total = 0
    for last_use, size, file in sorted(entries, reverse=True):
        total += size
        if total > MAX_BYTES or time.time() - last_use > MAX_IDLE_SECONDS:
            discard(file)


def discard(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink()
