"""What a folder's name says about its content."""

import re
from enum import IntEnum


class Role(IntEnum):
    """The held-out ones are in the order in which they are wanted as the test split."""

    TRAIN = 1
    TEST = 2
    VALIDATION = 3
    UNLABELLED = 4


_WORDS_OF = {
    Role.TRAIN: "train training trainval",
    Role.TEST: "test testing",
    Role.VALIDATION: "val valid validate validation dev eval evaluation holdout heldout",
    Role.UNLABELLED: "unlabeled unlabelled pred predict prediction predictions inference",
}
_ROLES = {word: role for role, words in _WORDS_OF.items() for word in words.split()}
_IMAGES = {"image", "images", "img", "imgs", "jpg", "jpeg", "png", "photos", "pictures"}
_FILLERS = _IMAGES | {"set", "data", "dataset", "split", "folder", "dir"}
_ANNOTATIONS = {"annotation", "annotations", "mask", "masks", "label", "labels", "trimaps"}
_ANNOTATIONS |= {"segmentation", "segmentations", "gt", "meta", "thumbnails"}
_GLUED = re.compile(f"({'|'.join(_ROLES)})({'|'.join(_FILLERS)})")


def words(name: str) -> list[str]:
    """`Final_Test`, `finalTest2` and `final testset` all hold "final" and "test"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).lower()
    found: list[str] = []
    for word in re.findall(r"[^\W\d_]+", spaced):
        glued = _GLUED.fullmatch(word)
        found += glued.groups() if glued else [word]
    return found


def split_role(name: str) -> Role | None:
    """The split that a name speaks of. `train_test` speaks of two, and so names none."""
    roles = {_ROLES[word] for word in words(name) if word in _ROLES}
    if roles == {Role.TRAIN, Role.VALIDATION}:
        return Role.TRAIN
    return roles.pop() if len(roles) == 1 else None


def subject(name: str) -> list[str]:
    """What is left without the split's word: `seg_train` and `seg_test` share it."""
    return [word for word in words(name) if word not in _ROLES and word not in _FILLERS]


def holds_images(name: str) -> bool:
    return bool(words(name)) and _FILLERS.issuperset(words(name))


def holds_annotations(name: str) -> bool:
    return not _ANNOTATIONS.isdisjoint(words(name))
