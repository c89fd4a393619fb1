"""What a folder's name says about its content."""

import re

TRAIN, TEST, VALIDATION, UNLABELLED = ROLES = ("train", "test", "validation", "unlabelled")
_WORDS_OF = {
    TRAIN: "train training trainval",
    TEST: "test testing",
    VALIDATION: "val valid validate validation dev eval evaluation holdout heldout",
    UNLABELLED: "unlabeled unlabelled pred predict prediction predictions inference",
}
_ROLE_OF = {word: role for role, words in _WORDS_OF.items() for word in words.split()}
_FILLERS = {"image", "images", "img", "imgs", "jpg", "jpeg", "png", "photos", "pictures"}
_FILLERS |= {"set", "data", "dataset", "split", "folder", "dir"}
_ANNOTATIONS = {"annotation", "annotations", "mask", "masks", "label", "labels", "trimaps"}
_ANNOTATIONS |= {"segmentation", "segmentations", "gt", "meta", "thumbnails"}
# Unlike "train", "valid" or "dev", these are hardly ever the whole name of a class.
_NO_CLASSES = {"test", "testing", "val", "validation", "images", *_WORDS_OF[UNLABELLED].split()}
_GLUED = re.compile(rf"\b({'|'.join(_ROLE_OF)})({'|'.join(_FILLERS)})\b")


class Name:
    def __init__(self, name: str) -> None:
        # `Final_Test`, `finalTest2` and `final testset` all hold "final" and "test".
        spaced = re.sub(r"[\W\d_]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
        words = set(_GLUED.sub(r"\1 \2", spaced.lower()).split())
        roles = {_ROLE_OF[word] for word in words & _ROLE_OF.keys()}
        roles -= {VALIDATION} if TRAIN in roles else set()
        self.role = roles.pop() if len(roles) == 1 else None  # `train_test` names no split.
        self.subject = words - _ROLE_OF.keys() - _FILLERS  # `seg_train` and `seg_test` share it.
        self.is_container = bool(self.role or (words and words <= _FILLERS))
        self.is_annotation = bool(words & _ANNOTATIONS)
        self.is_no_class = bool(words & _NO_CLASSES) and not self.subject
