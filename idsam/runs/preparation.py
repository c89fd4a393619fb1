"""All that comes before a run's first step. A refusal leaves no trace."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError
from idsam.common.sizes import memory_budget_bytes
from idsam.config.loading import settings_of
from idsam.config.settings import FREE_FIELDS, AugmentSettings, Settings
from idsam.data.preprocessing.catalogue import from_record
from idsam.data.preprocessing.protocol import Scaling
from idsam.models.catalogue import find_model
from idsam.rules.protocol import Reviewing, Trial
from idsam.runs.assembly import batch_size_for, build_model, build_trainer
from idsam.runs.idle_settings import warn_of_idle_settings
from idsam.runs.resolving import announce_dropout, check_same_data, resolve
from idsam.runs.run_data import RunData, load_run_data
from idsam.training.feed import Feed, plan_opening
from idsam.training.step import RunInputs, Trainer
from idsam.workdir import records
from idsam.workdir.records import Resolved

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
    settings: Settings,
    folder: Path,
    in_memory: Any = None,
    *,
    trial: Callable[[float], Trial] | None = None,
    warn_of_idle: bool = True,
) -> PreparedRun:
    """Read the data and settle the rest. What `folder` has stored is checked, and then holds.

    `trial` trains at one keep probability. Only the `search` rule needs it.
    """
    stored = _check_against_folder(settings, folder)
    data = load_run_data(settings, in_memory, stored.backbone if stored else None)
    if warn_of_idle:
        warn_of_idle_settings(settings, data)
    if stored:
        check_same_data(folder, stored, data)
    preprocessor = from_record(stored.preprocessor) if stored else data.fit(settings.data.scale)
    data = data.prepared(preprocessor)

    trainer = checked_trainer(settings, data)
    # A choice between trials that `max_steps` cut short is made again when they go on.
    is_open = settings.rule == "search" and not records.finished_summary(folder, settings.max_steps)
    if stored and not is_open:
        resolved = dataclasses.replace(stored, files_fingerprint=data.fingerprints.files)
    else:
        resolved = resolve(settings, data, preprocessor, trainer.optimizer.total_steps, trial)
    announce_dropout(resolved, settings)
    scaling = preprocessor.scaling
    if settings.is_frozen:
        data, scaling = data.as_features(scaling), Scaling()
    inputs = trainer.inputs(settings.seed, resolved.keep_prob, scaling, **resolved.rule_memory)
    return PreparedRun(settings, resolved, data, trainer, inputs, _feed(settings, data, trainer))


def _feed(settings: Settings, data: RunData, trainer: Trainer) -> Feed:
    opening = None
    if isinstance(trainer.rule, Reviewing):
        sizes = batch_size_for(settings, len(data.train)), trainer.optimizer.total_steps
        opening = plan_opening(trainer.rule.hold_out, data.train, *sizes, settings.seed)
    return Feed(
        data.train,
        trainer.placement,
        settings.seed,
        settings.augment.random_resized_crop and not data.is_tabular,
        memory_budget_bytes(settings.data.device_memory),
        opening,
    )


def checked_trainer(settings: Settings, data: RunData) -> Trainer:
    """The trainer, if its model can take these examples."""
    if data.is_tabular or settings.is_frozen:
        settings = dataclasses.replace(settings, augment=AugmentSettings())
    num_classes = len(data.class_names)
    if not data.backbone:
        model = find_model(settings.model.name)
        model.check(build_model(settings, num_classes), data.example_shape, num_classes)
    return build_trainer(settings, num_classes, len(data.train), data.backbone)


def _check_against_folder(settings: Settings, folder: Path) -> Resolved | None:
    stored = records.read_config(folder)
    if stored is None:
        in_the_way = [name for name in _OUTPUTS if (folder / name).exists()]
        if in_the_way and not (folder / "config.json").exists():
            raise InputError(
                f"{folder} holds a {in_the_way[0]} that belongs to no run, and training would "
                "replace it. Choose another --workdir."
            )
        return None
    fields, resolved = stored
    earlier = settings_of(fields)
    overridden = set() if earlier.rule else {"dropout.rule"}
    records.check_same_settings(folder, earlier, settings, FREE_FIELDS | overridden)
    return resolved
