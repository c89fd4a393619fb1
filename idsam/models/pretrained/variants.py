"""The refusal of a published model that our modules would compute wrongly."""

from collections.abc import Mapping
from typing import Any


class UnsupportedVariant(Exception):
    """Its message says what is unusual about the model."""


def require(config: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Each of these settings must be absent, or have the value that we compute."""
    unusual = [name for name, value in wanted.items() if config.get(name, value) != value]
    if unusual:
        raise UnsupportedVariant(" and ".join(f"{name} is {config[name]!r}" for name in unusual))
