"""What the commands write: text, JSON, and files that are checked before the work."""

import json
import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError, check_choice

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def check_output(
    flag: str, path: Path | None, inputs: Iterable[str | None], suffixes: Sequence[str] = ()
) -> None:
    if path is None:
        return
    if suffixes:
        check_choice(f"{flag}'s suffix", path.suffix.lower(), suffixes)
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written. Create the folder {path.parent} first.")
    existing = [Path(each) for each in inputs if each and Path(each).exists()]
    if path.exists() and any(map(path.samefile, existing)):
        raise InputError(f"{path} is the data itself. Choose another name for the output.")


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
