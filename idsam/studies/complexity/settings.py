"""The study's config as typed settings. configs/gaussian_mlp.py has the defaults."""

import dataclasses
from dataclasses import dataclass

from idsam.common.errors import InputError
from idsam.config.fields import as_record, flatten, with_fields
from idsam.config.loading import ConfigLike, load_config
from idsam.config.validation import check_seed

_POSITIVE = (
    *("num_seeds", "steps", "batch_size", "sizes", "widths", "surface_sizes", "learning_rate"),
    *("data.dimensions", "data.test_size", "data.separation"),
)
_MAX_COUNT = 2**31 - 1


@dataclass(frozen=True)
class StudyData:
    dimensions: int
    separation: float
    test_size: int
    # The rest are as in training.
    source: str | None
    test_source: str | None
    key: str | None
    labels: str | None
    test_labels: str | None
    unlabelled: tuple[str, ...]
    layout: str | None
    image_size: int | None
    dir: str | None
    groups: str | None
    blank_groups: str | None
    test_groups: str | None
    questions: str
    split_by: str
    scale: str | None
    ignore: tuple[str, ...]
    numbers: tuple[str, ...]
    categories: tuple[str, ...]
    identifier: str | None
    encoding: str | None
    decimal: str | None
    missing: tuple[str, ...]
    mark_missing: bool


@dataclass(frozen=True)
class StudySettings:
    seed: int
    num_seeds: int
    widths: tuple[int, ...]
    sizes: tuple[int, ...]
    surface_sizes: tuple[int, ...]
    keep_prob: float
    learning_rate: float
    batch_size: int
    steps: int
    control_epochs: int | None
    data: StudyData


def study_settings(config: ConfigLike) -> StudySettings:
    if "sizes" not in config:
        raise InputError("That is no config for the study. Start from --config=gaussian_mlp.")
    settings = as_record(StudySettings, with_fields(load_config("gaussian_mlp"), flatten(config)))
    values = flatten(settings)
    for name in _POSITIVE:
        items = values[name] if isinstance(values[name], tuple) else [values[name]]
        if not items or not all(0 < item <= _MAX_COUNT for item in items):
            raise InputError(f"{name} is {values[name]}; it must be above 0 and below 2**31.")
    if not 0 < settings.keep_prob < 1:
        raise InputError(f"keep_prob is {settings.keep_prob}; it must be above 0 and below 1.")
    check_seed(settings.seed)
    return dataclasses.replace(
        settings,
        widths=_ascending(settings.widths),
        sizes=_ascending(settings.sizes),
        surface_sizes=_ascending(settings.surface_sizes),
    )


def _ascending(counts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(counts)))
