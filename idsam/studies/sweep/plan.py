"""What a sweep consists of: its arms, its seeds, and where each run lives."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.storage import read_json, write_json
from idsam.rules.thesis import RULE_K

BASELINE = "baseline"
NO_DROPOUT = "no dropout"
GRID = "grid"
BASE_CONFIG = "base_config.json"


def p_prime_role(k: int) -> str:
    return f"p' k={k}"


PRIMARY = p_prime_role(RULE_K)


@dataclass(frozen=True)
class Arm:
    scenario: str
    keep_prob: float
    roles: tuple[str, ...]  # Why it is in the sweep. Arms that coincide are one, with several.

    @property
    def label(self) -> str:
        return ", ".join(self.roles)

    def workdir(self, sweep: Path, seed: int) -> Path:
        return sweep / self.scenario / f"keep={self.keep_prob:.6g}" / f"seed={seed}"


@dataclass(frozen=True)
class Dimension:
    scenario: str
    k: int
    value: float
    p_prime: float


@dataclass(frozen=True)
class Plan:
    data_fingerprint: str
    dimensions: tuple[Dimension, ...]
    arms: tuple[Arm, ...]
    seeds: tuple[int, ...]
    left_out: tuple[str, ...]  # Arms that cannot run, each with its reason.

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(arm.scenario for arm in self.arms))

    @property
    def runs(self) -> list[tuple[Arm, int]]:
        """Seed by seed, so that a sweep that stops early leaves whole pairs."""
        return [(arm, seed) for seed in self.seeds for arm in self.arms]

    def joined(self, other: "Plan") -> "Plan":
        return Plan(
            self.data_fingerprint,
            tuple(dict.fromkeys(self.dimensions + other.dimensions)),
            merge_arms(self.arms + other.arms),
            tuple(sorted({*self.seeds, *other.seeds})),
            tuple(dict.fromkeys(self.left_out + other.left_out)),
        )


def choose_arms(
    scenario: str, wanted: Sequence[tuple[str, float]]
) -> tuple[tuple[Arm, ...], tuple[str, ...]]:
    """Arms for the (role, keep probability) pairs, and the reasons for leaving some out."""
    arms = [Arm(scenario, keep_prob, (role,)) for role, keep_prob in wanted if 0 < keep_prob <= 1]
    left_out = [
        f"{role} ({scenario}) is left out: {keep_prob:.2f} is no usable keep probability."
        for role, keep_prob in wanted
        if not 0 < keep_prob <= 1
    ]
    return merge_arms(arms), tuple(left_out)


def merge_arms(arms: Sequence[Arm]) -> tuple[Arm, ...]:
    """One arm per directory, by scenario and falling keep probability."""
    merged: dict[Path, Arm] = {}
    for arm in arms:
        first = merged.setdefault(place := arm.workdir(Path(), 0), arm)
        roles = tuple(dict.fromkeys(first.roles + arm.roles))
        merged[place] = dataclasses.replace(first, roles=roles)
    return tuple(sorted(merged.values(), key=lambda arm: (arm.scenario, -arm.keep_prob)))


def write_plan(sweep: Path, plan: Plan) -> None:
    write_json(sweep / "sweep.json", dataclasses.asdict(plan))


def read_plan(sweep: Path) -> Plan | None:
    if not (sweep / "sweep.json").exists():
        return None
    record: Mapping[str, Any] = read_json(sweep / "sweep.json")
    return Plan(
        record["data_fingerprint"],
        tuple(Dimension(**each) for each in record["dimensions"]),
        tuple(Arm(**each | {"roles": tuple(each["roles"])}) for each in record["arms"]),
        tuple(record["seeds"]),
        tuple(record["left_out"]),
    )
