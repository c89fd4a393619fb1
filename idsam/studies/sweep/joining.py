"""What a command asks of a sweep, joined to what its directory already holds."""

import logging
from pathlib import Path

from idsam.common.errors import InputError
from idsam.config.defaults import Overrides, resumed_settings
from idsam.config.loading import with_overrides
from idsam.config.settings import FREE_FIELDS, VALIDATION_SPLIT, Settings
from idsam.runs.assembly import rho_factor, settle_precision
from idsam.runs.search import with_validation_split
from idsam.studies.sweep.arms import Arm
from idsam.studies.sweep.plan import Base, Plan, read_base, read_plan, write_plan
from idsam.studies.sweep.varying import Varied
from idsam.workdir import records
from idsam.workdir.folder import check_holds_no_other, exclusive

log = logging.getLogger(__name__)

_PUBLISHED_RHO = 0.05
# Scenarios can be added. The baseline is free in a run, but here it names an arm.
_FREE_FIELDS = (FREE_FIELDS | {"scenario"}) - {"dropout.baseline_drop_rate"}


def base_settings(folder: Path, given: Settings, overrides: Overrides, varied: Varied) -> Settings:
    """What every run shares."""
    stored = read_base(folder)
    # A sweep of format 1 or 2 names no shipped config. It began with 10% even where 0 was set.
    is_earlier = stored is not None and stored[1].base is None
    is_split_chosen = VALIDATION_SPLIT in overrides.fields and not is_earlier
    base = given if is_split_chosen else with_validation_split(given)
    if not varied or "dropout.rule" in varied:  # A keep probability would override the arms' own.
        base = with_overrides(base, {"dropout.keep_prob": None})
    if base.sam.rho is None and "sam.rho" not in varied and _compares_dropout(varied):
        return _with_fixed_rho(base, stored[0] if stored else None)
    return base


def _compares_dropout(varied: Varied) -> bool:
    """Without `--vary`, the arms are keep probabilities."""
    fields = (name for name, values in varied.items() if len(values) > 1)
    return not varied or any(name.startswith(("dropout.", "id.")) for name in fields)


def _with_fixed_rho(base: Settings, stored: Settings | None) -> Settings:
    """An unset rho follows the loss, which dropout raises. A stored sweep goes on as it began."""
    rho = stored.sam.rho if stored else round(_PUBLISHED_RHO * rho_factor(base), 6)
    if rho is not None:
        log.info("sam.rho is unset, so every arm takes %g, and only the dropout differs", rho)
    return with_overrides(base, {"sam.rho": rho})


def settle_base(folder: Path, asked: Base, varied: tuple[str, ...]) -> Base:
    """The settings under which the sweep goes on, or a refusal if the directory cannot take it."""
    check_holds_no_other(folder, "a sweep")
    stored = read_base(folder)
    plan = read_plan(folder)
    if plan and set(plan.varied) != set(varied):
        fields = ", ".join(plan.varied) or "the keep probability, without --vary"
        raise InputError(f"The sweep in {folder} varies {fields}. Choose another --workdir.")
    base, overrides = settle_precision(asked[0], stored[0] if stored else None), asked[1]
    if stored:
        base = resumed_settings(folder, stored, (base, overrides), _FREE_FIELDS)
        overrides = stored[1]
    for arm, seed in plan.runs if plan else ():
        records.check_not_past(arm.workdir(folder, seed), max_steps_of(base, arm))
    return base, overrides


def store_plan(folder: Path, asked: Base, plan: Plan) -> Plan:
    """Add `plan` to the stored one. Shards that start together take turns."""
    with exclusive(folder, ".plan.lock", wait=True):
        base, overrides = settle_base(folder, asked, plan.varied)
        stored = read_plan(folder)
        plan = stored.joined(plan) if stored else plan
        write_plan(folder, base, overrides, plan)
    return plan


def max_steps_of(base: Settings, arm: Arm) -> int | None:
    return arm.overrides.get("max_steps", base.max_steps)
