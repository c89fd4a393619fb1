"""Files that appear whole or not at all, and carry a format version."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import platformdirs

from idsam.common.errors import InputError

FORMAT_VERSION = 4  # Of runs, checkpoints, sweeps and complexity studies.
CACHE_VERSION = 1

# By version, the step that brings a record to the next one. A version may need none.
Migrations = Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]


class DamagedError(InputError):
    """A stored file cannot be parsed."""


def cache_directory() -> Path:
    """The folder for everything that can be computed again."""
    return Path(os.environ.get("IDSAM_CACHE_DIR") or platformdirs.user_cache_dir("idsam"))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that takes the place of `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, record: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=2, allow_nan=False)
    with replacing(path) as file:
        file.write(f"{text}\n".encode())


def read_json(path: Path, migrations: Migrations | None = None) -> dict[str, Any]:
    """The record that `write_json` stored, less its version, in today's form."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(
            f"{path} is not valid JSON ({error}). Restore it from a copy, or start again in "
            "another --workdir."
        ) from error
    version = record.pop("format_version", None) if isinstance(record, dict) else None
    check_version(version, path)
    return migrated(record, cast(int, version), migrations or {})


def migrated(record: dict[str, Any], version: int, migrations: Migrations) -> dict[str, Any]:
    """A record of that version, after each step from there on."""
    for step in sorted(migrations):
        if step >= version:
            record = migrations[step](record)
    return record


def check_version(version: object, path: Path, newest: int = FORMAT_VERSION) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path} has no format_version, so idsam did not write it.")
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to "
            f"{newest}. Upgrade idsam."
        )
