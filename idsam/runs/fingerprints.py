"""Whether stored work was done on the data at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from idsam.common.errors import InputError
from idsam.data.batches import Examples
from idsam.data.dataset import Modality
from idsam.data.identity import file_fingerprint, fingerprint, table_fingerprint
from idsam.data.images.pictures import Pictures
from idsam.data.labelled import Labelled

_DIGITS = 32  # Of each split's digest.
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")


@dataclass(frozen=True)
class Fingerprints:
    """The content survives saving in another format, and the files survive another decoder."""

    content: str
    files: str | None = None
    is_lossy: bool = False  # Whether two decoders may give different pixels.

    @property
    def first_and_last(self) -> tuple[str, str]:
        """The content of the training data's source, and that of the test data's."""
        return self.content[:_DIGITS], self.content[-_DIGITS:]

    def match(self, content: str, files: str | None) -> bool:
        return self.content == content or (files is not None and self.files == files)


def take_fingerprints(data: Labelled, decoded: Sequence[Examples] | None) -> Fingerprints:
    """Without `decoded`, files are known by their bytes, since cached features need no decoding."""
    contents, files = [], []
    for split, ready in zip(data.splits, decoded or data.splits, strict=True):
        labels = _label_of_each_row(split)
        files.append(file_fingerprint(split.source, labels))
        if data.modality is Modality.FEATURES:
            contents.append(table_fingerprint(split.source, labels))
        else:
            is_slow = isinstance(split.source, Pictures) or isinstance(ready.source, Pictures)
            by_bytes = None if decoded else files[-1]
            contents.append(by_bytes or fingerprint(ready.source, labels, from_pictures=is_slow))
    content = "".join(digest[:_DIGITS] for digest in contents)
    if not decoded or not any(files):
        return Fingerprints(content)
    by_file = "".join(
        (file or other)[:_DIGITS] for file, other in zip(files, contents, strict=True)
    )
    paths = (path for split in data.splits for path in getattr(split.source, "paths", None) or ())
    return Fingerprints(content, by_file, any(p.suffix.lower() in _LOSSY_SUFFIXES for p in paths))


def _label_of_each_row(split: Examples) -> np.ndarray:
    labels = np.full(len(split.source), -1)
    labels[split.rows] = split.labels
    return labels


def other_data(workdir: Path) -> InputError:
    return InputError(
        f"{workdir} was started on other data. Point data.source at the same data, or choose "
        "another --workdir."
    )
