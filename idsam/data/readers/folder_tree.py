"""A folder's pictures and subfolders, listed once."""

import os
import unicodedata
from collections import deque
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from idsam.common.errors import InputError
from idsam.data.readers.folder_names import (
    Name,
)

PICTURE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png"}
    | {".jp2", ".jpe", ".pbm", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"}
)
_HIDDEN = (".", "__MACOSX")


def spelling(path: Path | str) -> str:
    """One spelling for a name, whichever way a file system stores its accents."""
    return unicodedata.normalize("NFC", Path(path).as_posix())


class Folder:
    """Hidden entries, and links that lead back up, are no part of it."""

    def __init__(self, path: Path, above: tuple[Path, ...] = ()) -> None:
        self.path, self.name = path, spelling(path.name)
        self.meaning = Name(self.name)
        self.real_path = path.resolve()
        self._chain = (*above, self.real_path)

    @cached_property
    def _entries(self) -> list[list[Path]]:
        """The folders, and the files. A link that leads nowhere, or to itself, is no folder."""
        _, *listed = next(os.walk(self.path, onerror=_refuse))
        return [[self.path / n for n in sorted(ns) if not n.startswith(_HIDDEN)] for ns in listed]

    @property
    def files(self) -> list[Path]:
        return self._entries[1]

    @cached_property
    def loose_pictures(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in PICTURE_SUFFIXES]

    @cached_property
    def children(self) -> list["Folder"]:
        """Every subfolder, with or without pictures."""
        found = [Folder(path, self._chain) for path in self._entries[0]]
        return [c for c in found if not any(up.is_relative_to(c.real_path) for up in self._chain)]

    @cached_property
    def with_pictures(self) -> list["Folder"]:
        return [c for c in self.children if any(each.loose_pictures for each in c.walk())]

    @cached_property
    def subfolders(self) -> list["Folder"]:
        """Those that hold examples: `masks` is a class beside `cat`, but not beside `images`."""
        rest = [child for child in self.with_pictures if not child.meaning.is_annotation]
        are_examples = rest and all(child.meaning.is_container for child in rest)
        return rest if are_examples else self.with_pictures

    def walk(self, only_examples: bool = False) -> Iterator["Folder"]:
        """This folder and all below it, each once. Links come last, so real names are used."""
        seen, pending, links = set(), deque([self]), deque[Folder]()
        while pending or links:
            folder = (pending or links).popleft()
            if folder.real_path not in seen:
                seen.add(folder.real_path)
                yield folder
                for child in folder.subfolders if only_examples else folder.children:
                    (links if child.path.is_symlink() else pending).append(child)

    @cached_property
    def pictures(self) -> list[Path]:
        """All examples in and below it, in an order that is the same on every machine."""
        folders = self.walk(only_examples=True)
        return sorted((file for each in folders for file in each.loose_pictures), key=spelling)


def _refuse(error: OSError) -> None:
    cause = f"{error.filename} cannot be listed ({error.strerror})"
    raise InputError(f"{cause}. Make it readable, or move it.") from error
