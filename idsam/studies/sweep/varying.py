"""Arms made from the values of any config fields."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from idsam.common.errors import InputError
from idsam.config.fields import as_config, as_text, flatten
from idsam.config.loading import with_flags, with_overrides
from idsam.config.settings import Settings
from idsam.studies.sweep.arms import BASELINE, Arm

Varied: TypeAlias = dict[str, tuple[Any, ...]]  # Each field's values. The first is the baseline.

_MAX_ARMS = 1000
_MAX_NAME_LENGTH = 100
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")
_OWN_OPTIONS = {"seed": "--seeds", "scenario": "--scenarios"}


def parse_vary(flags: Iterable[str], option: str = "--vary") -> dict[str, list[Any]]:
    """From texts such as `sam.rho=0,0.05`. Each value is read as `--config.FIELD=VALUE` is."""
    varied: dict[str, list[Any]] = {}
    for flag in flags:
        name, _, listing = flag.removeprefix("config.").partition("=")
        texts = [text.strip() for text in _COMMA_OUTSIDE_BRACKETS.split(listing)]
        if not all(texts):
            raise InputError(f"{option}={flag} lacks a value. Write it as {option}=FIELD=VALUE.")
        configs = (with_flags(as_config(Settings()), [f"--config.{name}={text}"]) for text in texts)
        varied.setdefault(name, []).extend(flatten(config)[name] for config in configs)
    return varied


def checked_values(vary: Mapping[str, Sequence[Any]]) -> Varied:
    """In the fields' own types, so that 0 and 0.0 are one arm."""
    varied = {}
    num_arms = 1
    for name, values in vary.items():
        if name in _OWN_OPTIONS:
            raise InputError(f"A sweep varies {name} through {_OWN_OPTIONS[name]}, not --vary.")
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        if not is_list or not (values := list(values)):
            raise InputError(f"To vary {name}, give a list of its values, not {values!r}.")
        typed = (flatten(with_overrides(Settings(), {name: value}))[name] for value in values)
        varied[name] = tuple(dict.fromkeys(typed))
        num_arms *= len(varied[name])
    if num_arms > _MAX_ARMS:
        raise InputError(f"That makes {num_arms:,} arms; the limit is {_MAX_ARMS:,}.")
    return varied


def varied_arms(scenario: str, varied: Varied) -> list[Arm]:
    """Every combination of the values, the baseline first."""
    cells = (dict(zip(varied, each, strict=True)) for each in itertools.product(*varied.values()))
    first, *others = (arm_at(scenario, cell) for cell in cells)
    return [dataclasses.replace(first, roles=(*first.roles, BASELINE)), *others]


def arm_at(scenario: str, values: Mapping[str, Any]) -> Arm:
    parts = [f"{name}={as_text(value)}" for name, value in values.items()]
    return Arm(scenario, _folder_name(",".join(sorted(parts))), values, (" ".join(parts),))


def _folder_name(text: str) -> str:
    """Where the text is no safe name on every file system, a digest keeps the arms apart."""
    safe = re.sub(r"[^a-z\d_.,=+-]", "_", text.lower())[:_MAX_NAME_LENGTH]
    return safe if safe == text else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
