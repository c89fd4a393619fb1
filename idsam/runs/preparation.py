"""All that comes before a run's first step. Nothing is written, so a refusal leaves no trace."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.data.preprocessing.catalogue import from_record
from idsam.models.catalogue import find_model
from idsam.runs import records
from idsam.runs.assembly import build_model, build_trainer
from idsam.runs.config import settings_of
from idsam.runs.idle_settings import warn_of_idle_settings
from idsam.runs.records import Resolved
from idsam.runs.resolving import announce_dropout, check_same_data, resolve, with_reading
from idsam.runs.run_data import RunData, load_run_data
from idsam.runs.settings import AugmentSettings, Settings
from idsam.training.feed import Feed
from idsam.training.step import RunInputs, Trainer

_OUTPUTS = ("metrics.jsonl", "result.json", "diverged.json")


@dataclass(frozen=True)
class PreparedRun:
    settings: Settings
    resolved: Resolved
    data: RunData
    trainer: Trainer
    inputs: RunInputs
    feed: Feed


def prepare_run(
    settings: Settings, folder: Path, in_memory: Any = None, *, warn_of_idle: bool = True
) -> PreparedRun:
    """Read the data and settle the rest. What `folder` has stored is checked, and then holds."""
    settings, stored = _check_against_folder(settings, folder)
    data = load_run_data(settings, in_memory)
    if warn_of_idle:
        warn_of_idle_settings(settings, data)
    if stored:
        check_same_data(folder, stored, data)
    preprocessor = from_record(stored.preprocessor) if stored else data.fit(settings.data.scale)
    data = data.prepared(preprocessor)

    trainer = checked_trainer(settings, data)
    if stored:
        resolved = dataclasses.replace(stored, files_fingerprint=data.fingerprints.files)
    else:
        resolved = resolve(settings, data, preprocessor, trainer.optimizer.total_steps)
    announce_dropout(resolved, settings)
    inputs = trainer.inputs(
        settings.seed, resolved.keep_prob, preprocessor.scaling, **resolved.rule_memory
    )
    feed = Feed(
        data.train,
        trainer.placement,
        settings.seed,
        settings.augment.random_resized_crop and not data.is_tabular,
        memory_budget_bytes(settings.data.device_memory),
    )
    return PreparedRun(settings, resolved, data, trainer, inputs, feed)


def checked_trainer(settings: Settings, data: RunData) -> Trainer:
    """The trainer, if its model can take these examples."""
    if data.is_tabular:
        settings = dataclasses.replace(settings, augment=AugmentSettings())
    num_classes = len(data.class_names)
    model = find_model(settings.model.name)
    model.check(build_model(settings, num_classes), data.example_shape, num_classes)
    return build_trainer(settings, num_classes, len(data.train))


def _check_against_folder(settings: Settings, folder: Path) -> tuple[Settings, Resolved | None]:
    stored = records.read_config(folder)
    if stored is None:
        in_the_way = [name for name in _OUTPUTS if (folder / name).exists()]
        if in_the_way and not (folder / "config.json").exists():
            raise InputError(
                f"{folder} holds a {in_the_way[0]} that belongs to no run, and training would "
                "replace it. Choose another --workdir."
            )
        return with_reading(settings, None), None
    fields, resolved = stored
    earlier = settings_of(fields)
    settings = with_reading(settings, earlier)
    records.check_same_settings(folder, earlier, settings)
    return settings, resolved
