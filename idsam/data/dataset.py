"""What every reader takes and returns."""

import enum
from dataclasses import dataclass

import numpy as np

from idsam.common.arrays import Rows, row_size


class Modality(enum.Enum):
    """What a data set's examples are."""

    FEATURES = enum.auto()  # The rows of a table, or any other vectors.
    PICTURES = enum.auto()

    @classmethod
    def of(cls, example_shape: tuple[int, ...]) -> "Modality":
        return cls.FEATURES if len(example_shape) == 1 else cls.PICTURES


@dataclass(frozen=True)
class ReadOptions:
    key: str | None = None  # The array or the sheet that holds the examples.
    trained_key: str | None = None  # A stored model's `key`, which a file need not have.
    labels: str | None = None  # A column, an array of the file, or a file of its own.
    layout: str | None = None  # Settles an ambiguous shape.
    may_be_tokens: bool = False  # Then an array that looks like token states needs a layout.
    image_size: int | None = None  # Resize to this side.
    max_image_size: int | None = None  # Resize only pictures that are larger, or of mixed size.
    picture_shape: tuple[int, int, int] | None = None  # Bring pictures to exactly this shape.
    data_dir: str | None = None  # TFDS's folder.
    extra_split: str | None = None  # A TFDS split to append to the training split.
    with_labels: bool = True
    test_labels: str | None = None  # As `labels`, for the test split of an array file.
    groups: str | None = None  # As `labels`, for the group that each example belongs to.
    blank_groups: str | None = None  # "above" or "own": the group of a row that names none.
    questions: str = "ask"  # "skip" goes on in spite of doubts about the labels and the columns.
    classes: tuple[str, ...] = ()  # A stored model's. They are classes, whatever their names.
    # For tables. The tuples hold column names.
    ignore: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    identifier: str | None = None  # The column that names the rows.
    encoding: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()  # Values that mean "missing", in place of the usual ones.
    kinds: dict[str, str] | None = None  # What the training table's columns were found to be.

    @property
    def is_for_prediction(self) -> bool:
        return bool(self.classes) and not self.with_labels


@dataclass(frozen=True)
class Split:
    """Examples of shape (n, height, width, channels) or (n, features), read on demand."""

    examples: Rows
    labels: np.ndarray | None = None  # As the source gives them: numbers or text.
    names: tuple[str, ...] | None = None  # File names, or a table's identifiers.
    names_header: str | None = None  # The column that the identifiers come from.
    groups: np.ndarray | None = None  # An integer for each row. A negative one means no group.
    group_names: np.ndarray | None = None  # What the source calls each of those integers.
    groups_header: str | None = None  # The column that the groups come from.

    def __len__(self) -> int:
        return len(self.examples)


@dataclass(frozen=True)
class Dataset:
    train: Split
    test: Split | None = None
    label_names: tuple[str, ...] | None = None  # What the source calls its integer labels.
    num_extra: int = 0  # The last rows of `train`, which come from the extra split.

    @property
    def modality(self) -> Modality:
        return Modality.of(self.train.examples.shape[1:])


def even_sample(examples: Rows, rows: np.ndarray, max_values: int = 2**27) -> np.ndarray:
    """Every so many of `rows`, so that they hold about `max_values` at most."""
    return rows[:: 1 + len(rows) * row_size(examples) // max_values]
