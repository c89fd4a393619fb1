"""Whether stored work was done on the data at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.data.batches import Examples
from idsam.data.identity import file_fingerprint, fingerprint
from idsam.data.images.pictures import Pictures
from idsam.data.tables.identity import table_fingerprint

_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")


@dataclass(frozen=True)
class Fingerprints:
    """The content survives saving in another format, and the files survive another decoder."""

    content: str
    files: str | None = None
    is_lossy: bool = False  # Whether two decoders may give different pixels.

    def match(self, content: str, files: str | None) -> bool:
        return self.content == content or (files is not None and self.files == files)


def take_fingerprints(as_read: Sequence[Examples], decoded: Sequence[Examples]) -> Fingerprints:
    contents, files = [], []
    paths: list[Path] = []
    for split, ready in zip(as_read, decoded, strict=True):
        labels = _label_of_each_row(split)
        if len(split.source.shape) == 2:
            contents.append(table_fingerprint(split.source, labels))
        else:
            is_slow = isinstance(split.source, Pictures) or isinstance(ready.source, Pictures)
            contents.append(fingerprint(ready.source, labels, from_pictures=is_slow))
        files.append(file_fingerprint(split.source, labels))
        paths += getattr(split.source, "paths", None) or []
    by_file = [file or content for file, content in zip(files, contents, strict=True)]
    return Fingerprints(
        content="".join(digest[:32] for digest in contents),
        files="".join(digest[:32] for digest in by_file) if any(files) else None,
        is_lossy=any(str(path).lower().endswith(_LOSSY_SUFFIXES) for path in paths),
    )


def undecoded_fingerprints(as_read: Sequence[Examples]) -> Fingerprints:
    """Files are known by their bytes alone, since a run from cached features decodes none."""
    digests = [
        file_fingerprint(split.source, labels)
        or fingerprint(split.source, labels, from_pictures=isinstance(split.source, Pictures))
        for split, labels in zip(as_read, map(_label_of_each_row, as_read), strict=True)
    ]
    return Fingerprints("".join(digest[:32] for digest in digests))


def _label_of_each_row(split: Examples) -> np.ndarray:
    labels = np.full(len(split.source), -1)
    labels[split.rows] = split.labels
    return labels


def other_data(workdir: Path) -> InputError:
    return InputError(
        f"{workdir} was started on other data. Point data.source at the same data, or choose "
        "another --workdir."
    )
