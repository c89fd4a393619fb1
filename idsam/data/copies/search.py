"""The copies among a data set's examples, whatever those are."""

import hashlib
from collections.abc import Sequence

import numpy as np

from idsam.common.cache import recall, remember
from idsam.common.storage import CACHE_VERSION, cache_directory
from idsam.common.version import VERSION
from idsam.data.batches import Examples
from idsam.data.copies.pictures import find_picture_copies
from idsam.data.copies.rows import find_row_copies
from idsam.data.dataset import Modality
from idsam.data.identity import fingerprint
from idsam.data.images.pictures import Pictures


def find_copies(splits: Sequence[Examples], modality: Modality) -> np.ndarray:
    """For each example of the splits in turn, the position of the first that is the same."""
    if modality is Modality.FEATURES:
        return find_row_copies(splits)
    identities = [_identity(split) for split in splits]
    name = hashlib.sha256(repr([VERSION, identities]).encode()).hexdigest()
    file = cache_directory() / f"copies-v{CACHE_VERSION}" / f"{name}.npz"
    if stored := recall(file, "originals"):
        return stored[0]
    originals = find_picture_copies(splits)
    if all(identities):
        remember(file, originals=originals)
    return originals


def _identity(split: Examples) -> object:
    """What tells these pictures from others without decoding them, if anything does."""
    source, labelling = split.source, np.r_[split.rows, split.labels]
    if not isinstance(source, Pictures):
        return fingerprint(source, labelling, from_pictures=False)
    states = [(path.absolute(), path.stat()) for path in source.paths or ()]
    stamps = [(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in states]
    return stamps and [stamps, source.shape, labelling.tobytes()]
