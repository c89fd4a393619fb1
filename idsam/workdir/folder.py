"""Choosing a work directory, and holding it while a command runs."""

import contextlib
import hashlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from idsam.common.errors import InputError
from idsam.config.fields import as_text
from idsam.config.settings import FREE_FIELDS

_MAX_NAME_LENGTH = 120
# What a directory may hold, and the files that show it.
_SIGNS = {
    "a sweep": ("sweep.json", "base_config.json"),
    "a complexity study": ("study.json",),
    "a single run": ("config.json",),
}


class BusyError(InputError):
    """Another process holds the directory."""


def local_folder(workdir: str | os.PathLike[str]) -> Path:
    name = os.fspath(workdir)
    # A Path has already made one slash of the two. A single letter is a Windows drive.
    if re.match(r"[A-Za-z][A-Za-z\d+.-]+:/", name) and not Path(name).exists():
        raise InputError(
            f"The work directory {name} is no folder on this machine. Mount the bucket, for "
            "example with gcsfuse, and give a path inside the mount."
        )
    return Path(name).expanduser()


def check_holds_no_other(folder: Path, kind: str) -> None:
    """Refuse a directory that belongs to another kind of work than `kind`."""
    for other, files in _SIGNS.items():
        if any((folder / file).exists() for file in files):
            if other == kind:
                return
            raise InputError(f"{folder} holds {other}. Choose another --workdir for {kind}.")


@contextlib.contextmanager
def exclusive(folder: Path, lock_name: str = ".lock", *, wait: bool = False) -> Iterator[None]:
    """Hold the directory. The system lets go of the lock when its process dies.

    If the work fails before it has written anything, the lock and the new folders go again.
    """
    lock = folder / lock_name
    try:
        missing = list(itertools.takewhile(lambda path: not path.exists(), (lock, *lock.parents)))
        folder.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(lock).acquire(blocking=wait)
    except filelock.Timeout as error:
        raise BusyError(
            f"Another process is working in {folder}. Stop it, or choose another --workdir."
        ) from error
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error}). Choose another.") from error
    with held:
        try:
            yield
        except BaseException:
            _remove_if_unused(missing)
            raise


def _remove_if_unused(made: list[Path]) -> None:
    """`made` is the lock, then each folder above it that was made for it."""
    if not made:
        return
    lock, *folders = made
    with contextlib.suppress(OSError):  # A folder that holds something stays.
        lock.unlink(missing_ok=True)
        for folder in folders:
            folder.rmdir()


def default_workdir(config_name: str, overrides: Mapping[str, Any]) -> Path:
    """`runs/CONFIG,FIELD=VALUE,...`, from the overrides that make it another run."""
    file_fields = {"data.source": "data", "data.test_source": "test"}
    parts = [config_name]
    for name, value in sorted(overrides.items()):
        if name in file_fields:
            parts.append(f"{file_fields[name]}={Path(str(value)).name}")
        elif name not in FREE_FIELDS or name in ("data.key", "data.labels", "data.test_labels"):
            parts.append(f"{name}={as_text(value)}")
    label = re.sub(r"[^\w.,=+-]", "_", ",".join(parts))
    if len(label.encode()) > _MAX_NAME_LENGTH:
        start = label.encode()[: _MAX_NAME_LENGTH - 9].decode(errors="ignore")
        label = f"{start}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    return Path("runs", label)
