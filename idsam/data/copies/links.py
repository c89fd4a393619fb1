"""Which examples belong in one split, and what of a supplied test split is new."""

import base64
import dataclasses
import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from idsam.common.phrases import counted
from idsam.data.batches import Examples
from idsam.data.copies.pictures import find_picture_copies
from idsam.data.copies.rows import find_row_copies
from idsam.data.dataset import Modality
from idsam.data.splits import NO_PAIRS, first_equal, link

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Links:
    """For each example of the training split and then of any test split, an earlier position."""

    originals: np.ndarray  # Of the first example that it is a copy of, or its own.
    groups: np.ndarray  # Of the first example that copies or the source's groups join it to.

    @classmethod
    def find(cls, splits: Sequence[Examples], modality: Modality) -> Self:
        """Groups count within a split, whose source numbers them."""
        find_copies = find_row_copies if modality is Modality.FEATURES else find_picture_copies
        originals, pairs, start = find_copies(splits), [NO_PAIRS], 0
        for split in splits:
            if split.groups is not None:
                members = start + np.flatnonzero(split.groups >= 0)
                firsts = members[first_equal(split.groups[members - start])]
                pairs.append(np.column_stack([members, firsts]))
            start += len(split)
        return cls(originals, link(originals, np.concatenate(pairs)))

    def as_text(self) -> str:
        """How a run stores them. Most point to themselves, so the steps back are mostly zeros."""
        steps_back = np.arange(len(self.groups)) - [self.originals, self.groups]
        return base64.b64encode(zlib.compress(steps_back.astype("<i4").tobytes())).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        steps_back = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").reshape(2, -1)
        return cls(*(np.arange(steps_back.shape[1]) - steps_back))

    def grouped(self, splits: Sequence[Examples]) -> list[Examples]:
        """The splits with their groups."""
        num_train = len(splits[0])
        if copies := (self.originals[:num_train] != np.arange(num_train)).sum():
            log.info("Copies stay in the split of their original (%s)", counted(copies, "example"))
        pairs = zip(splits, np.split(self.groups, [num_train]), strict=False)
        return [dataclasses.replace(split, groups=groups) for split, groups in pairs]

    def is_test_copy(self, num_train: int) -> np.ndarray:
        return self.originals[num_train:] < num_train
