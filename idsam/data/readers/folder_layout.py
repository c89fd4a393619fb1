"""Which subfolders are splits, which are classes, and which only wrap them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.data.dataset import ReadOptions
from idsam.data.readers.folder_names import Role, holds_images, split_role, subject, words
from idsam.data.readers.folder_tree import SUFFIXES, Folder, spelling

# Loose pictures beside subfolders are strays up to this number, or this share of the rest.
_FEW_STRAYS, _STRAY_SHARE = 3, 0.1
# Beside more plain folders than this, one with a split's word in its name is just a class.
_FEW_FOLDERS = 3
# Unlike "valid" or "dev", these are hardly ever the whole name of a class.
_NO_CLASS_NAMES = {"test", "testing", "val", "validation", "unlabeled", "unlabelled", "images"}
_NO_CLASS_NAMES |= {"pred", "predict", "prediction", "predictions", "inference"}


@dataclass(frozen=True)
class Listing:
    """The pictures of one split."""

    folder: Folder
    paths: list[Path]
    labels: list[str] | None


@dataclass(frozen=True)
class Layout:
    train: Listing
    test: Listing | None = None
    is_split: bool = False
    unused: tuple[Folder, ...] = ()  # Beside the splits.
    strays: tuple[Path, ...] = ()


def find_layout(root: Folder, options: ReadOptions) -> Layout:
    """Where no labels are wanted, no layout is refused and no loose picture is skipped."""
    with_labels = options.with_labels
    if not root.pictures:
        raise InputError(
            f"{root.path} holds no pictures. idsam reads: {' '.join(sorted(SUFFIXES))}."
        )
    top = _unwrapped(root)
    names = {each.name for each in top.subfolders}
    if options.layout == "classes" or (names and names <= set(options.classes)):
        return _as_classes(root, with_labels)
    if train := _training_folder(top):
        return _as_splits(root, top, train, with_labels)
    if not with_labels:
        return Layout(Listing(root, root.pictures, None))
    _refuse_if_ambiguous(top)
    listing = _labelled(root)
    return Layout(listing, strays=_left_out(root, listing))


def _as_classes(root: Folder, with_labels: bool) -> Layout:
    top = root
    while len(top.with_pictures) == 1 and top.with_pictures[0].with_pictures:
        top = top.with_pictures[0]
    inside = {path: each.name for each in top.with_pictures for path in each.pictures}
    if not with_labels or not inside:
        return Layout(Listing(root, sorted({*root.pictures, *inside}, key=spelling), None))
    paths = sorted(inside, key=spelling)
    listing = Listing(top, paths, [inside[path] for path in paths])
    return Layout(listing, strays=_left_out(root, listing))


def _as_splits(root: Folder, top: Folder, train_folder: Folder, with_labels: bool) -> Layout:
    def listing(folder: Folder, classes: Collection[str] = ()) -> Listing:
        return _labelled(folder, classes) if with_labels else Listing(folder, folder.pictures, None)

    def preference(folder: Folder) -> tuple[bool, bool, int]:
        # A competition's `test` folder has no labels, and its `val` folder has.
        lacks_labels = held_out[folder].labels is None
        has_other_subject = subject(folder.name) != subject(train_folder.name)
        return lacks_labels, has_other_subject, split_role(folder.name) or 0

    train = listing(train_folder)
    candidates = _named(top, Role.TEST, Role.VALIDATION)
    if not with_labels:
        candidates += _named(top, Role.UNLABELLED)
    held_out = {each: listing(each, set(train.labels or ())) for each in candidates}
    used, test = {train_folder: train}, None
    if held_out:
        best = min(held_out, key=preference)
        used[best] = test = held_out[best]
    outside = {top.path, *top.path.parents}
    strays = [path for path in root.pictures if path.parent in outside]
    strays += [path for folder, each in used.items() for path in _left_out(folder, each)]
    unused = tuple(each for each in top.subfolders if each not in used)
    return Layout(train, test, is_split=True, unused=unused, strays=tuple(strays))


def _training_folder(top: Folder) -> Folder | None:
    """The training split, if the subfolders are splits. `train` beside `bus` is a class."""
    held_out = _named(top, Role.TEST, Role.VALIDATION, Role.UNLABELLED)
    candidates = _named(top, Role.TRAIN)
    if len(candidates) > 1:
        candidates = [each for each in candidates if each.name.lower() in ("train", "training")]
    if len(candidates) != 1 or not held_out:
        return None
    [train] = candidates
    are_named_alike = any(subject(each.name) == subject(train.name) for each in held_out)
    num_plain = sum(split_role(each.name) is None for each in top.subfolders)
    return train if are_named_alike or (_inner_names(train) and num_plain <= _FEW_FOLDERS) else None


def _refuse_if_ambiguous(top: Folder) -> None:
    """Classes are what is left, unless the folders look like splits or like several sets."""
    folders = top.subfolders
    if len(folders) < 2 or not _loose_are_strays(top):
        return
    counts = Counter(name for each in folders for name in _inner_names(each))
    shared = [name for name, count in counts.items() if count > max(1, len(folders) / 2)]
    names = {each.name for each in folders}
    suspects = [each for each in folders if _is_no_class(each, names)]
    if len(shared) > 1:
        cause = f"they hold subfolders of the same names ({listed(shared)})"
    elif suspects:
        cause = f"{listed(each.name for each in suspects)} may be no class"
    else:
        return
    raise InputError(
        f"It is unclear whether the folders in {top.path} "
        f"({listed(each.name for each in folders)}) "
        f"are classes, since {cause}. If they are, set --layout=classes (in a config: "
        "data.layout=classes). If not, give the folder that holds the training classes as the "
        "source, and any test folder as data.test_source."
    )


def _is_no_class(folder: Folder, siblings: set[str]) -> bool:
    name, inner_names = folder.name, _inner_names(folder)
    if not subject(name) and _NO_CLASS_NAMES.intersection(words(name)):
        return True
    if _training_folder(_unwrapped(folder)):
        return True
    if inner_names and siblings.issuperset(inner_names):  # A second copy of the whole set.
        return True
    is_among_few = len(siblings) <= _FEW_FOLDERS + 1
    return bool(split_role(name) and is_among_few and inner_names)


def _labelled(folder: Folder, classes: Collection[str] = ()) -> Listing:
    """A split's pictures by class. `classes` are those of the training split."""
    top = _unwrapped(folder, classes)
    if not top.subfolders or not _loose_are_strays(top):
        return Listing(top, top.pictures, None)
    paths = [path for path in top.pictures if path.parent != top.path]
    depth = len(top.path.parts)
    class_parts = slice(depth + 1, -1) if _is_alphabetical_index(top) else slice(depth, depth + 1)
    return Listing(top, paths, [spelling(Path(*path.parts[class_parts])) for path in paths])


def _is_alphabetical_index(folder: Folder) -> bool:
    """Whether the subfolders only sort classes by their first letter, as in `a/abbey`."""
    return all(_holds_words_of_its_letter(each) for each in folder.subfolders)


def _holds_words_of_its_letter(folder: Folder) -> bool:
    """`A/A_1` and `A/A_2` are rather two batches of the class A."""
    starts = [each.name[:2] for each in folder.subfolders]
    are_words = all(len(start) == 2 and start.isalpha() for start in starts)
    initials = {start[0] for start in starts}
    return are_words and initials == {folder.name} and not folder.loose_pictures


def _unwrapped(folder: Folder, classes: Collection[str] = ()) -> Folder:
    """The folder below any that hold just one other. A lone class is no wrapper."""
    while len(folder.subfolders) == 1 and _loose_are_strays(folder):
        [inner] = folder.subfolders
        is_wrapper = inner.subfolders or holds_images(inner.name) or split_role(inner.name)
        if inner.name in classes or not is_wrapper:
            break
        folder = inner
    return folder


def _loose_are_strays(folder: Folder) -> bool:
    loose = len(folder.loose_pictures)
    if not loose:
        return True
    below = len(folder.pictures) - loose
    return loose < below and loose <= max(_FEW_STRAYS, _STRAY_SHARE * below)


def _inner_names(folder: Folder) -> list[str]:
    """The names of the classes that a folder would hold if it were a split."""
    inner = _unwrapped(folder).subfolders
    return [each.name for each in inner] if len(inner) > 1 else []


def _named(folder: Folder, *roles: Role) -> list[Folder]:
    return [each for each in folder.subfolders if split_role(each.name) in roles]


def _left_out(folder: Folder, listing: Listing) -> tuple[Path, ...]:
    kept = set(listing.paths)
    return tuple(path for path in folder.pictures if path not in kept)
