"""New examples, read and prepared as a model's training examples were."""

import dataclasses
import logging
import os
from dataclasses import dataclass
from typing import Any

from idsam.common.arrays import Rows
from idsam.common.errors import check_choice
from idsam.config.settings import Settings
from idsam.data.dataset import ReadOptions, Split
from idsam.data.images import pictures
from idsam.data.preprocessing.columns import Columns
from idsam.data.preprocessing.protocol import Preprocessor
from idsam.data.readers import sources
from idsam.data.tables.names import match
from idsam.data.tables.table import is_table
from idsam.models.protocol import Model
from idsam.runs.run_data import EVALUATION_CROP, read_options

log = logging.getLogger(__name__)

UNLABELLED = ReadOptions(with_labels=False)


@dataclass(frozen=True)
class Intake:
    settings: Settings
    example_shape: tuple[int, ...]
    preprocessor: Preprocessor
    model: Model
    class_names: tuple[str, ...]

    def read(self, source: Any, given: ReadOptions = UNLABELLED, split: str | None = None) -> Split:
        """`given` is what the caller says of this source. By default, a test split is taken."""
        chosen = _read_split(source, split, _as_in_training(given, self))
        if given.identifier is None and isinstance(self.preprocessor, Columns):
            chosen = _with_identifier(chosen, self.preprocessor.identifier)
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The data"
        examples = self.preprocessor.prepare(_in_model_shape(chosen.examples, self), name)
        return dataclasses.replace(chosen, examples=examples)


def _as_in_training(given: ReadOptions, intake: Intake) -> ReadOptions:
    """What the run knows of its data's form, added to what the caller says of this source."""
    trained, shape = read_options(intake.settings.data), intake.example_shape
    options = dataclasses.replace(given, classes=intake.class_names)
    if len(shape) == 3:
        height, width, channels = shape
        return dataclasses.replace(options, picture_shape=(height, width, channels))
    columns = intake.preprocessor
    if isinstance(columns, Columns):  # A few new rows may not show a column's kind.
        categories = tuple(name for name, *_ in columns.categories)
        numbers = tuple(columns.numbers or ())
        options = dataclasses.replace(options, numbers=numbers, categories=categories)
    return dataclasses.replace(
        options,
        layout=given.layout or trained.layout,
        labels=given.labels or trained.labels,
        ignore=trained.ignore,
    )


def _read_split(source: Any, split: str | None, options: ReadOptions) -> Split:
    dataset = sources.read(source, options)
    splits = {"train": dataset.train} | ({"test": dataset.test} if dataset.test else {})
    if split is None and dataset.test:
        log.info("Classifying the test split; --split=train gives the other")
        return dataset.test
    if isinstance(source, str | os.PathLike):
        check_choice("The split", split or "train", splits)
    return dataset.test if split == "test" and dataset.test else dataset.train


def _with_identifier(split: Split, column: str | None) -> Split:
    """The column that named the training rows names these too, if they have it."""
    table = split.examples
    if not is_table(table) or column is None:
        return split
    [position] = match([column], table.names)
    if position is None:
        return split
    names = table.cells(position).as_written()
    return dataclasses.replace(split, names=tuple(names), names_header=column)


def _in_model_shape(examples: Rows, intake: Intake) -> Rows:
    """Pictures are resized and cropped as the run's test pictures were."""
    if len(intake.example_shape) != 3:
        return examples
    if intake.model.framing:
        return pictures.framed(examples, intake.model.framing)
    height, width, channels = intake.example_shape
    is_cropped = intake.settings.augment.random_resized_crop
    if not isinstance(examples, pictures.Pictures):
        if examples.shape[1:] == (height, width, channels) and not is_cropped:
            return examples
        examples = pictures.from_array(examples, (height, width, channels))
        log.info("The images are brought to the model's shape, %s", examples.image_shape)
    return dataclasses.replace(examples, crop_share=EVALUATION_CROP if is_cropped else 1)
