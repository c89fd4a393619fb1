"""Which fields the user set. Stored work keeps its value of any other, if the default changes."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.config.fields import (
    Record,
    as_config,
    as_plain,
    as_record,
    changed_fields,
    flatten,
    with_fields,
)

log = logging.getLogger(__name__)

DEFAULT_CONFIG = "default"


class TrackedConfig(ConfigDict):
    """A config that idsam gave out. It remembers which fields nobody has assigned since."""

    @classmethod
    def of(cls, config: ConfigDict, name: str) -> Self:
        fields = {
            key: cls.of(value, name) if isinstance(value, ConfigDict) else value
            for key, value in config.items(preserve_field_references=True)
        }
        tracked = cls(fields).lock()
        tracked.__dict__.update(_base=name, _unassigned=dict(tracked.items()))
        return tracked

    def lock(self) -> Self:
        super().lock()
        if "options" in self:  # A user's own model may take any keyword.
            self.options.unlock()
        return self

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, as_plain(value))
        vars(self).get("_unassigned", {}).pop(key, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # Of a copy's state, this restores only the fields.
        self.__dict__.update(_base=state.get("_base"), _unassigned=state.get("_unassigned", {}))


@dataclass(frozen=True)
class Overrides:
    """The fields that the user set, and the shipped config that the others come from."""

    fields: Collection[str]
    base: str | None = None  # Work of formats 1 and 2 does not say.

    @classmethod
    def of(cls, config: ConfigDict | Mapping[str, Any]) -> Self:
        base = vars(config).get("_base") if isinstance(config, TrackedConfig) else None
        return cls(sorted(flatten(config).keys() - set(_defaults(config))), base or DEFAULT_CONFIG)


def _defaults(config: Any) -> Iterator[str]:
    unassigned = vars(config).get("_unassigned", {}) if isinstance(config, TrackedConfig) else {}
    for key, first_value in unassigned.items():
        if isinstance(first_value, ConfigDict):
            yield from (f"{key}.{name}" for name in _defaults(config[key]))
        elif config[key] == first_value:  # A reference can change it without an assignment.
            yield key


def resumed_settings(
    workdir: Path,
    stored: tuple[Record, Overrides],
    given: tuple[Record, Overrides],
    free: Collection[str],
) -> Record:
    """The settings under which stored work goes on. The `free` fields do not change its result.

    A field that differs is refused if the user set it, then or now. Otherwise its default has
    changed, and the stored value holds.
    """
    (earlier, set_then), (settings, set_now) = stored, given
    changes = {
        name: values
        for name, values in changed_fields(earlier, settings).items()
        if name not in free
    }
    is_other_config = set_then.base not in (None, set_now.base)
    conflicts = [
        f"{name} was {old}, now {new}"
        for name, (old, new) in changes.items()
        if is_other_config or name in set_then.fields or name in set_now.fields
    ]
    if conflicts:
        raise InputError(
            f"{workdir} was started with other settings: {'; '.join(conflicts)}. Restore them, or "
            "choose another --workdir."
        )
    for name, (old, new) in changes.items():
        log.info("%s keeps %s=%s, although the default is now %s", workdir, name, old, new)
    kept = with_fields(as_config(settings), {name: old for name, (old, _) in changes.items()})
    return as_record(type(settings), kept)
