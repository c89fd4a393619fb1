"""What the commands print: text and JSON."""

import json
import math
import textwrap
from collections.abc import Sequence
from typing import Any


def say(paragraph: str) -> None:
    print(textwrap.fill(paragraph, 80))


def as_cell(value: float | None, interval: Sequence[float] | None = None, digits: int = 2) -> str:
    if value is None:
        return "-"
    bounds = f" ({interval[0]:.{digits}f} to {interval[1]:.{digits}f})" if interval else ""
    return f"{value:.{digits}f}{bounds}"


def without_agreement(values: Sequence[float]) -> str:
    """What stands in place of a dimension on which no range of scales agrees."""
    ends = dict.fromkeys(f"{each:.1f}" for each in (min(values), max(values)))
    return f"no single value; the scales give {' to '.join(ends)}"


def print_json(findings: Any) -> None:
    print(json.dumps(_finite(findings), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
