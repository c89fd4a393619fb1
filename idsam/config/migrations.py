"""Records of format version 1, brought to today's form as they are read."""

from typing import Any


def config_from_version_1(record: dict[str, Any]) -> dict[str, Any]:
    """A run's `config.json`, or a sweep's `base_config.json`."""
    upgraded = {**record, "data": {"reading": 1, **record.get("data", {})}}
    if "resolved" in record:
        resolved = dict(record["resolved"])
        resolved["example_shape"] = resolved.pop("image_shape")
        resolved["preprocessor"] = {"kind": "pixels", **resolved.pop("pixels")}
        upgraded["resolved"] = resolved
    return upgraded
