"""The folders of a run's checkpoints: which count, how Orbax reaches them, how they go."""

import contextlib
import logging
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

log = logging.getLogger(__name__)

# Orbax writes this into every step, which it gives its final name only once that is complete.
_MARKER = "_CHECKPOINT_METADATA"
_OWN_ENTRIES = (_MARKER, "commit_success.txt", "format", "run", "variables", "progress")
_STEP = re.compile(r"[1-9][0-9]*")
_DRAFT = re.compile(r"[0-9]+\.orbax-checkpoint-tmp(-[0-9]+)?")
_PLAIN_PATH = re.compile(r"[\w /\\:.,=+-]*", re.ASCII)


def folder_of(workdir: Path, step: int) -> Path:
    return workdir / "checkpoints" / str(step)


def draft_of(folder: Path) -> Path:
    """Where a checkpoint lies until it is complete, as Orbax names it."""
    return folder.with_name(f"{folder.name}.orbax-checkpoint-tmp")


def saved_steps(workdir: Path) -> list[int]:
    names = (marker.parent.name for marker in (workdir / "checkpoints").glob(f"*/{_MARKER}"))
    return sorted(int(name) for name in names if _STEP.fullmatch(name))


def latest_step(workdir: Path) -> int:
    """0 if nothing is saved."""
    return max(saved_steps(workdir), default=0)


def discard_unfinished(workdir: Path) -> None:
    for folder in list((workdir / "checkpoints").glob("*/")):
        if _DRAFT.fullmatch(folder.name):
            log.warning("Discarding the unfinished checkpoint %s", folder)
            _delete(folder)
        elif _is_half_removed(folder):
            log.warning("Discarding the unfinished checkpoint %s", folder)
            remove(folder)


def _is_half_removed(folder: Path) -> bool:
    entries = [name for name in _OWN_ENTRIES if (folder / name).exists()]
    return bool(_STEP.fullmatch(folder.name) and entries and _MARKER not in entries)


def remove(folder: Path) -> None:
    """Delete a checkpoint. Anything else that lies in its folder stays there."""
    if folder.is_symlink():  # The user keeps that checkpoint elsewhere.
        folder.unlink()
        return
    for name in _OWN_ENTRIES:  # The marker goes first, so that half a checkpoint is never read.
        _delete(folder / name)
    with contextlib.suppress(OSError):
        folder.rmdir()


def make_way(folder: Path) -> None:
    """Move aside what a user has put where a checkpoint is about to go."""
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
    elif folder.exists():
        aside = folder.rename(folder.with_name(f"{folder.name}.kept-{uuid.uuid4().hex[:8]}"))
        log.warning("%s is needed for a checkpoint, so what lay there is now %s", folder, aside)


@contextlib.contextmanager
def plain_path(folder: Path) -> Iterator[Path]:
    """A way to `folder` with no character that Orbax would take for part of a pattern or URL."""
    folder = folder.resolve()
    if _PLAIN_PATH.fullmatch(str(folder)):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        link = Path(scratch, "link")
        link.symlink_to(folder.parent, target_is_directory=True)
        yield link / folder.name


@contextlib.contextmanager
def readable(folder: Path) -> Iterator[Path]:
    """`plain_path`, or a mended copy of a checkpoint whose save left out its last step.

    Format 1 has those under paths with brackets, where Orbax did not find the part that the
    one process wrote. That part is a whole store by itself.
    """
    stores = [part.parent for part in folder.glob("*/ocdbt.process_0")]
    if all((store / "manifest.ocdbt").exists() for store in stores):
        with plain_path(folder) as path:
            yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, folder.name))
        for store in stores:
            shutil.copytree(store / "ocdbt.process_0", copy / store.name, dirs_exist_ok=True)
        yield copy


def _delete(path: Path) -> None:
    """Google Drive keeps a deleted file in its bin, and counts it, so files are emptied first."""
    if path.is_dir() and not path.is_symlink():
        for entry in list(path.iterdir()):
            _delete(entry)
        path.rmdir()
        return
    is_only_name = path.is_file() and not path.is_symlink() and path.stat().st_nlink == 1
    if is_only_name:  # Through a link, this would empty the user's copy.
        path.write_bytes(b"")
    path.unlink(missing_ok=True)
