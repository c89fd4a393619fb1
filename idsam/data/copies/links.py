"""Which examples belong in one split, and what of a supplied test split is new."""

import base64
import dataclasses
import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from idsam.common.errors import InputError
from idsam.common.phrases import counted
from idsam.data.batches import Examples
from idsam.data.copies.pictures import find_picture_copies
from idsam.data.copies.rows import find_row_copies
from idsam.data.dataset import Modality
from idsam.data.splits import NO_PAIRS, first_equal, link

log = logging.getLogger(__name__)

# Up to this share of copies, a supplied test split is scored whole, as benchmarks are.
MAX_COPIED_SHARE = 0.05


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
        """The splits with their groups. A test split loses its copies if they are too many."""
        train, *tests = (
            dataclasses.replace(split, groups=groups)
            for split, groups in zip(splits, np.split(self.groups, [len(splits[0])]), strict=False)
        )
        if copies := (self.originals[: len(train)] != np.arange(len(train))).sum():
            log.info("Copies stay in the split of their original (%s)", counted(copies, "example"))
        return [train, *(_new_part(test, self.is_test_copy(len(train))) for test in tests)]

    def is_test_copy(self, num_train: int) -> np.ndarray:
        return self.originals[num_train:] < num_train


def _new_part(test: Examples, is_copy: np.ndarray) -> Examples:
    if is_copy.all():
        raise InputError(
            f"All {len(test):,} test examples are copies of training examples, so a score would "
            "say nothing. Give new examples, or none, so that a part of the data is held out."
        )
    found = f"{is_copy.sum():,} of the {len(test):,} test examples are copies of training examples"
    if is_copy.mean() > MAX_COPIED_SHARE:
        log.warning("%s. The score is on the others", found)
        return test.subset(np.flatnonzero(~is_copy))
    if is_copy.any():
        log.info("%s. They are few, so the test split is scored whole", found)
    return test
