"""What a sweep consists of, and how that is stored."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.storage import read_json, write_json
from idsam.config.defaults import Overrides
from idsam.config.loading import settings_of
from idsam.config.migrations import CONFIG_MIGRATIONS
from idsam.config.settings import Settings
from idsam.studies.sweep.arms import Arm, Dimension, merge_arms

BASE_CONFIG = "base_config.json"

Base = tuple[Settings, Overrides]  # What every run shares, and which of that the user set.


@dataclass(frozen=True)
class Plan:
    data_fingerprint: str
    dimensions: tuple[Dimension, ...]
    arms: tuple[Arm, ...]
    seeds: tuple[int, ...]
    left_out: tuple[str, ...]  # Arms that cannot run, each with its reason.
    files_fingerprint: str | None = None
    varied: tuple[str, ...] = ()  # The fields of `--vary`.
    caveats: tuple[str, ...] = ()  # Those that no single run knows of.

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(arm.scenario for arm in self.arms))

    @property
    def runs(self) -> list[tuple[Arm, int]]:
        """Seed by seed, so that a sweep that stops early leaves whole pairs."""
        return [(arm, seed) for seed in self.seeds for arm in self.arms]

    def joined(self, other: "Plan") -> "Plan":
        # A plan with `--vary` has examined the earlier arms of its scenarios again.
        renewed = {(arm.scenario, arm.name) for arm in other.arms if other.varied}
        kept = tuple(arm for arm in self.arms if (arm.scenario, arm.name) not in renewed)
        return Plan(
            self.data_fingerprint,
            tuple(dict.fromkeys(self.dimensions + other.dimensions)),
            merge_arms(other.arms + kept if other.varied else kept + other.arms),
            tuple(sorted({*self.seeds, *other.seeds})),
            tuple(dict.fromkeys(self.left_out + other.left_out)),
            other.files_fingerprint,
            other.varied,
            tuple(dict.fromkeys(self.caveats + other.caveats)),
        )


def write_plan(sweep: Path, base: Settings, overrides: Overrides, plan: Plan) -> None:
    write_json(sweep / BASE_CONFIG, dataclasses.asdict(base) | {"overrides": vars(overrides)})
    write_json(sweep / "sweep.json", dataclasses.asdict(plan))


def read_base(sweep: Path) -> Base | None:
    if not (sweep / BASE_CONFIG).exists():
        return None
    fields = read_json(sweep / BASE_CONFIG, CONFIG_MIGRATIONS)
    overrides = Overrides(**fields.pop("overrides"))
    return settings_of(fields), overrides


def read_plan(sweep: Path) -> Plan | None:
    if not (sweep / "sweep.json").exists():
        return None
    record = read_json(sweep / "sweep.json", {1: _with_named_arms})
    return Plan(
        record["data_fingerprint"],
        tuple(Dimension(**each) for each in record["dimensions"]),
        tuple(map(_arm_from, record["arms"])),
        tuple(record["seeds"]),
        tuple(record["left_out"]),
        record["files_fingerprint"],
        tuple(record.get("varied", ())),
        tuple(record.get("caveats", ())),
    )


def _arm_from(record: dict[str, Any]) -> Arm:
    return Arm(**_with_tuples(record))


def _with_tuples(value: Any) -> Any:
    """JSON has made lists of them."""
    if isinstance(value, dict):
        return {name: _with_tuples(each) for name, each in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _with_named_arms(record: dict[str, Any]) -> dict[str, Any]:
    """In format 1, an arm is its keep probability."""
    arms = [Arm.keeping(arm["scenario"], arm["keep_prob"], *arm["roles"]) for arm in record["arms"]]
    return record | {"arms": list(map(dataclasses.asdict, arms)), "files_fingerprint": None}
