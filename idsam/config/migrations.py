"""Records of earlier format versions, brought to today's form as they are read."""

from typing import Any

from idsam.common.storage import Migrations
from idsam.config.fields import flatten

Record = dict[str, Any]


def _config_from_version_1(record: Record) -> Record:
    upgraded = {**record, "data": {"reading": 1, **record.get("data", {})}}
    if "resolved" in record:
        resolved = dict(record["resolved"])
        resolved["example_shape"] = resolved.pop("image_shape")
        resolved["preprocessor"] = {"kind": "pixels", **resolved.pop("pixels")}
        upgraded["resolved"] = resolved
    return upgraded


def _config_from_version_2(record: Record) -> Record:
    data = dict(record.get("data", {}))
    reading = data.pop("reading", None)
    data |= {"missing": ["nan"], "mark_missing": False}  # No fill values, and no marks.
    data["split_by"] = "rows"
    upgraded = {**record, "data": data, "overrides": _overrides_of(record)}
    if "resolved" in record:
        resolved = dict(record["resolved"])
        resolved["preprocessor"] = _preprocessor_of_reading(resolved["preprocessor"], reading)
        upgraded["resolved"] = resolved
    return upgraded


def _overrides_of(record: Record) -> Record:
    """These formats do not say which fields the user set, so any that they hold may be one.

    Leave out a field whose default has changed since, so that the old command still resumes.
    """
    return {"fields": [name for name in flatten(record) if not name.startswith("resolved.")]}


def _preprocessor_of_reading(preprocessor: Record, reading: int | None) -> Record:
    """Under `data.reading=1`, a model learnt from picture files that were cut to bytes."""
    if reading == 1 and preprocessor["kind"] == "pixels":
        return preprocessor | {"kind": "byte_pixels"}
    return preprocessor


def _study_from_version_1(record: Record) -> Record:
    return record | {"config": _config_from_version_1(record["config"]), "files_fingerprint": None}


def _study_from_version_2(record: Record) -> Record:
    config = _config_from_version_2(record["config"])
    return record | {"overrides": config.pop("overrides"), "config": config}


def _export_from_version_1(record: Record) -> Record:
    preprocessing = record["preprocessing"]
    fields = dict(preprocessing["fields"])
    reading = fields.pop("data.reading")
    preprocessor = _preprocessor_of_reading(preprocessing["preprocessor"], reading)
    upgraded = preprocessing | {"fields": fields, "preprocessor": preprocessor}
    return record | {"preprocessing": upgraded}


# A run's `config.json`, its copy in a checkpoint, and a sweep's `base_config.json`.
CONFIG_MIGRATIONS: Migrations = {1: _config_from_version_1, 2: _config_from_version_2}
STUDY_MIGRATIONS: Migrations = {1: _study_from_version_1, 2: _study_from_version_2}
EXPORT_MIGRATIONS: Migrations = {1: _export_from_version_1}
