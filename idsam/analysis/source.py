"""The examples that `idsam estimate` measures: read, and turned into numbers."""

import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from idsam.analysis.dominant_columns import warn_of_dominant_columns
from idsam.common.arrays import Rows
from idsam.common.errors import InputError
from idsam.common.storage import replacing
from idsam.data.dataset import Dataset, ReadOptions, Split
from idsam.data.named_columns import by_column_name, column_names
from idsam.data.preprocessing.columns import Columns, chosen_scale
from idsam.data.preprocessing.survey import NumberSurvey, survey_numbers
from idsam.data.readers import sources
from idsam.data.tables.table import is_table
from idsam.data.tokens import TOKEN_LAYOUTS


class Source(NamedTuple):
    name: str
    dataset: Dataset
    reference: Rows | None = None
    reference_name: str | None = None
    is_tokens: bool = False
    preparation: dict[str, Any] = {}  # noqa: RUF012  What was done to the data, or looks wrong.

    def with_examples(self, examples: Rows) -> "Source":
        train = dataclasses.replace(self.dataset.train, examples=examples)
        return self._replace(dataset=dataclasses.replace(self.dataset, train=train))


def read_source(name: str, reference: str | None, options: ReadOptions) -> Source:
    # Nothing is split, so groups raise no question.
    options = dataclasses.replace(options, may_be_tokens=True, groups="none")
    source = Source(name, sources.read(name, options), is_tokens=options.layout in TOKEN_LAYOUTS)
    if reference is None:
        return source
    shape = source.dataset.train.examples.shape
    options = dataclasses.replace(options, with_labels=False)
    if len(shape) == 4:  # Its pictures are brought to the size of the data's.
        options = dataclasses.replace(options, picture_shape=(shape[1], shape[2], shape[3]))
    others = sources.read(reference, options).train.examples
    others = by_column_name(others, column_names(source.dataset.train.examples), reference)
    return source._replace(reference=others, reference_name=reference)


def read_features(
    name: str, reference: str | None, options: ReadOptions, model: str, allow_code: bool
) -> Source:
    """The examples as a model sees them."""
    from idsam.inference.probes import open_probe  # Flax is slow to import.

    def features_of(source: str, options: ReadOptions) -> Split:
        probe = open_probe(model, source, options, allow_code=allow_code)
        features = probe.features(np.arange(len(probe.split)))
        return dataclasses.replace(probe.split, examples=features)

    dataset = Dataset(features_of(name, options))
    if reference is None:
        return Source(name, dataset)
    others = features_of(reference, dataclasses.replace(options, with_labels=False)).examples
    return Source(name, dataset, others, reference)


def save_features(path: Path, split: Split) -> None:
    arrays: dict[str, Any] = {"x": split.examples, "y": split.labels, "names": split.names}
    with replacing(path) as file:
        if path.suffix.lower() == ".npy":
            np.save(file, arrays["x"])
        else:
            np.savez(file, **{name: each for name, each in arrays.items() if each is not None})


def as_numbers(source: Source, options: ReadOptions, scale: str | None) -> Source:
    """Tables are coded and scaled. The reference is prepared as the data is."""
    examples = source.dataset.train.examples
    for flag in ("ignore", "numbers", "categories"):
        if getattr(options, flag) and not is_table(examples):
            raise InputError(
                f"--{flag} names columns of a table, and {source.name} is none. Leave it out."
            )
    scale = chosen_scale(scale, examples)
    if is_table(examples) or is_table(source.reference) or scale != "none":
        return _by_columns(source, scale, options.missing)
    if survey := _survey_with_fill_values(examples, options.missing):
        return _by_columns(source, scale, options.missing, survey)
    notes: dict[str, Any] = {"fill_values": []}
    if len(examples.shape) == 2:
        notes |= {"scale": scale, "dominant_columns": warn_of_dominant_columns(examples, None)}
    if len(examples.shape) == 4 and source.reference is None:  # As in training, for the same p'.
        from idsam.data.preprocessing.pixels import without_far_outliers  # It imports the codecs.

        source = source.with_examples(without_far_outliers(examples, source.name))
    return source._replace(preparation=notes)


def _survey_with_fill_values(examples: Rows, missing: Sequence[str]) -> NumberSurvey | None:
    """None for an array that surely has none."""
    if len(examples.shape) != 2 or (examples.dtype.itemsize == 1 and not missing):
        return None
    survey = survey_numbers(examples, np.arange(len(examples)), missing)
    return survey if survey.fill_values or survey.doubts else None


def _by_columns(
    source: Source, scale: str, missing: Sequence[str], survey: NumberSurvey | None = None
) -> Source:
    examples, reference = source.dataset.train.examples, source.reference
    columns = Columns.fit(examples, np.arange(len(examples)), scale, missing, survey=survey)
    # Unscaled, a column's offset may take all the digits that float32 has.
    dtype = np.float32 if scale == "standard" else np.float64
    rows, num_filled = columns.features(examples, source.name, dtype)
    if reference is not None:
        # A model must be kept from values far beyond the fitted ones, but a distance must see them.
        unclipped = dataclasses.replace(columns, limit=[math.inf] * len(columns.limit))
        reference = unclipped.features(reference, str(source.reference_name), dtype).rows
    notes = {
        "scale": scale,
        "num_filled": num_filled,
        "fill_values": columns.fill_values,
        "dominant_columns": warn_of_dominant_columns(rows, columns.feature_columns),
    }
    if is_table(examples):
        notes["num_rows_left_out"] = examples.num_left_out
        notes["columns"] = {
            "numbers": columns.numbers,
            "categories": [name for name, *_ in columns.categories],
            "left_out": columns.left_out,
        }
    return source.with_examples(rows)._replace(reference=reference, preparation=notes)
