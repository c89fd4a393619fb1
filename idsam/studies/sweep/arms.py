"""A sweep's arms, and the families that they come in."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from idsam.config.settings import Settings
from idsam.rules.thesis import RULE_K, as_keep_prob

BASELINE = "baseline"
NO_DROPOUT = "no dropout"
GRID = "grid"


def p_prime_role(k: int) -> str:
    return f"p' k={k}"


PRIMARY = p_prime_role(RULE_K)


@dataclass(frozen=True)
class Arm:
    scenario: str
    name: str  # Of its folder.
    overrides: Mapping[str, Any] = field(hash=False)  # Config fields, by their dotted names.
    roles: tuple[str, ...]  # Why it is in the sweep. Arms that coincide are one, with several.
    # The rest is for arms of `--vary`, and is found from their resolved runs.
    same_as: tuple[Mapping[str, Any], ...] = field(default=(), compare=False)  # Equal runs.
    scored_on: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)
    derived: dict[str, float] = field(default_factory=dict, compare=False)  # Its unset fields.

    @classmethod
    def keeping(cls, scenario: str, keep_prob: float, *roles: str) -> "Arm":
        return cls(scenario, f"keep={keep_prob:.6g}", {"dropout.keep_prob": keep_prob}, roles)

    @property
    def is_a_rate(self) -> bool:
        """Whether the arm is a keep probability, and not some values of `--vary`."""
        return self.name.startswith("keep=")

    @property
    def keep_prob(self) -> float:
        """Of an arm that is a rate."""
        return self.overrides["dropout.keep_prob"]

    @property
    def label(self) -> str:
        return ", ".join(self.roles)

    @property
    def label_with_rate(self) -> str:
        return f"{self.label} (keep {self.keep_prob:.2f})" if self.is_a_rate else self.label

    @property
    def cells(self) -> tuple[Mapping[str, Any], ...]:
        """Each combination of values that gives this arm's runs."""
        return self.overrides, *self.same_as

    def standing_for(self, equal: "Arm") -> "Arm":
        return dataclasses.replace(self, same_as=self.same_as + equal.cells)

    def is_scored_like(self, other: "Arm", split: str) -> bool | None:
        """Whether both have the same examples in that split. Formats 1 to 3 may not tell."""
        if self.scored_on and other.scored_on:
            return not set(self.scored_on.get(split, ())).isdisjoint(other.scored_on.get(split, ()))
        differing = (name for name, own in self.overrides.items() if own != other.overrides[name])
        return None if any(name.startswith(("data.", "eval.")) for name in differing) else True

    def workdir(self, sweep: Path, seed: int) -> Path:
        return sweep / self.scenario / self.name / f"seed={seed}"


@dataclass(frozen=True)
class Dimension:
    scenario: str
    k: int
    value: float
    p_prime: float


@dataclass(frozen=True)
class Request:
    """What the arms of one scenario are made from."""

    settings: Settings
    dimensions: tuple[Dimension, ...]
    keep_probs: tuple[float, ...]

    def arm(self, role: str, keep_prob: float) -> Arm:
        return Arm.keeping(self.settings.scenario, keep_prob, role)


class ArmFamily(Protocol):
    def __call__(self, request: Request, /) -> Iterable[Arm]: ...


def _references(request: Request) -> Iterator[Arm]:
    yield request.arm(BASELINE, 1 - request.settings.dropout.baseline_drop_rate)
    yield request.arm(NO_DROPOUT, 1.0)


def _p_prime(request: Request) -> Iterator[Arm]:
    for each in request.dimensions:
        keep_prob = as_keep_prob(each.p_prime, request.settings.dropout.p_prime_is)
        yield request.arm(p_prime_role(each.k), keep_prob)


def _p_prime_as_drop(request: Request) -> Iterator[Arm]:
    for each in request.dimensions:
        keep_prob = as_keep_prob(each.p_prime, "drop")
        yield request.arm(f"{p_prime_role(each.k)} as drop rate", keep_prob)


def _baseline_as_keep(request: Request) -> Iterator[Arm]:
    rate = request.settings.dropout.baseline_drop_rate
    yield request.arm(f"{BASELINE} as keep probability", rate)


def _grid(request: Request) -> Iterator[Arm]:
    for keep_prob in request.keep_probs:
        yield request.arm(GRID, keep_prob)


FAMILIES: dict[str, ArmFamily] = {
    "references": _references,
    "p_prime": _p_prime,
    "p_prime_as_drop": _p_prime_as_drop,
    "baseline_as_keep": _baseline_as_keep,
    "grid": _grid,
}


def choose_arms(request: Request, without: Collection[str]) -> tuple[tuple[Arm, ...], list[str]]:
    """The arms of every family but those named, and the reasons for leaving some out."""
    families = (family for name, family in FAMILIES.items() if name not in without)
    wanted = [arm for family in families for arm in family(request)]
    usable = [arm for arm in wanted if 0 < arm.keep_prob <= 1]
    reasons = [
        f"{arm.label} ({arm.scenario}) is left out: {arm.keep_prob:.2f} is no usable keep "
        "probability."
        for arm in wanted
        if arm not in usable
    ]
    return merge_arms(usable), reasons


def merge_arms(arms: Iterable[Arm]) -> tuple[Arm, ...]:
    """One arm per folder, by scenario. Rates fall, and other arms keep their order."""
    merged: dict[tuple[str, str], Arm] = {}
    for arm in arms:
        first = merged.setdefault((arm.scenario, arm.name), arm)
        roles = tuple(dict.fromkeys(first.roles + arm.roles))
        merged[arm.scenario, arm.name] = dataclasses.replace(first, roles=roles)
    return tuple(sorted(merged.values(), key=_position))


def _position(arm: Arm) -> tuple[str, float]:
    return arm.scenario, -arm.keep_prob if arm.is_a_rate else 0
