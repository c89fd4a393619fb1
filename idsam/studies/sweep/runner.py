"""Storing a sweep's plan, and running it."""

import functools
import logging
import math
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError, check_choice
from idsam.common.progress import progress
from idsam.config.defaults import Overrides, resumed_settings
from idsam.config.loading import ConfigLike, settings_of, with_overrides
from idsam.config.settings import FREE_FIELDS, Settings
from idsam.config.validation import SCENARIOS, check_has_source, check_seed, validate
from idsam.runs.assembly import settle_precision
from idsam.runs.search import with_validation_split
from idsam.runs.train import train_in
from idsam.studies.sweep.arms import Arm
from idsam.studies.sweep.plan import BASE_CONFIG, Base, Plan, read_base, read_plan, write_plan
from idsam.studies.sweep.planning import plan_scenario, plan_varied
from idsam.studies.sweep.varying import Varied, checked_values
from idsam.training.divergence import DivergedError
from idsam.workdir import records
from idsam.workdir.folder import BusyError, check_holds_no_other, exclusive, local_folder

log = logging.getLogger(__name__)

_MAX_SEEDS = 1000
# Scenarios can be added. The baseline is free in a run, but here it names an arm.
_FREE_FIELDS = (FREE_FIELDS | {"scenario"}) - {"dropout.baseline_drop_rate"}


def sweep(
    config: ConfigLike,
    workdir: str | os.PathLike[str],
    *,
    seeds: int = 5,
    vary: Mapping[str, Sequence[Any]] | None = None,
    scenarios: Sequence[str] = (),
    keep_probs: Sequence[float] = (),
    p_prime_as_drop: bool = False,
    baseline_as_keep: bool = False,
    shard: tuple[int, int] = (0, 1),
    plan_only: bool = False,
) -> None:
    """Train several arms of `config` over paired seeds, for `report` to compare.

    Without `vary`, the arms are the baseline rate, p' for k = 3, 5, 10 and 20, and no dropout.
    Called again on the same directory, it resumes, and adds any new seeds, arms or scenarios.

    Args:
        config: The settings of every run. Unless it sets `data.validation_fraction`, 10% of the
            training split is held out. A `dropout.keep_prob` that is set becomes one more arm.
        workdir: Holds the plan, and an ordinary work directory for each run.
        seeds: How many paired seeds, counted from `config.seed`.
        vary: Config fields with their values, such as `{"sam.rho": [0, 0.05]}`. The arms are then
            every combination of these, and the first values make the baseline.
        scenarios: "full", "tenth" or both; by default the config's.
        keep_probs: More arms.
        p_prime_as_drop: Add arms that read each p' as a drop rate.
        baseline_as_keep: Add an arm that reads the baseline rate as a keep probability.
        shard: (i, n) takes every n-th run, from the i-th. Count from 0 or from 1.
        plan_only: Store and log the plan, and train nothing.
    """
    given, folder = settings_of(config), local_folder(workdir)
    varied = checked_values(vary or {})
    if not varied:  # Otherwise each arm is checked, with its own values.
        validate(given)
        check_has_source(given)
    elif len(keep_probs) or p_prime_as_drop or baseline_as_keep:
        raise InputError(
            "--vary names every arm, so leave out --keep-probs, --p-prime-as-drop and "
            "--baseline-as-keep. For rates, add --vary=dropout.keep_prob=1,0.7,0.5."
        )
    _check_options(given, seeds, scenarios, keep_probs, shard)
    set_fields = Overrides.of(config)
    asked = _base_settings(given, set_fields, varied), set_fields
    base, overrides = _settle(folder, asked, tuple(varied))
    optional = {"p_prime_as_drop": p_prime_as_drop, "baseline_as_keep": baseline_as_keep}
    without = [family for family, is_wanted in optional.items() if not is_wanted]
    grid = (*map(float, keep_probs), *_own_keep_prob(given))

    def plan_for(scenario: str) -> Plan:
        settings = with_overrides(base, {"scenario": scenario})
        if varied:
            return plan_varied(folder, settings, seeds, varied)
        return plan_scenario(folder, settings, seeds, grid, without)

    parts = map(plan_for, scenarios or [base.scenario])
    plan = _store(folder, (base, overrides), functools.reduce(Plan.joined, parts))

    index, num_shards = shard
    mine = plan.runs[index % num_shards :: num_shards]
    _show(plan, len(mine))
    waiting = [(arm, seed) for arm, seed in mine if not _is_over(folder, base, arm, seed)]
    done = len(mine) - len(waiting)
    for arm, seed in progress(waiting, "Sweep", initial=done, total=len(mine), unit="run"):
        fields = _run_fields(base, plan, arm, seed)
        flags = [f"--config.{name}={value}" for name, value in fields.items()]
        command = ["python", "-m", "idsam.main", f"--config={folder / BASE_CONFIG}", *flags]
        log.info("\n%s, seed %d. To repeat it alone: %s", arm.label, seed, shlex.join(command))
        if not plan_only:
            own = Overrides(sorted({*overrides.fields, *fields}), overrides.base)
            _run_one(with_overrides(base, fields), own, arm.workdir(folder, seed))


def _check_options(
    settings: Settings,
    seeds: int,
    scenarios: Sequence[str],
    keep_probs: Sequence[float],
    shard: tuple[int, int],
) -> None:
    if not 1 <= seeds <= _MAX_SEEDS:
        raise InputError(f"seeds is {seeds}; it must be at least 1 and at most {_MAX_SEEDS:,}.")
    check_seed(settings.seed + seeds - 1)
    for scenario in scenarios:
        check_choice("The scenario", scenario, SCENARIOS)
    for keep_prob in keep_probs:
        if not 0 < keep_prob <= 1:
            raise InputError(f"The keep probability {keep_prob} must be above 0 and at most 1.")
    index, num_shards = shard
    if num_shards < 1 or not 0 <= index <= num_shards:
        raise InputError(f"The shard {index}/{num_shards} must be i/n, with i from 0 to n.")


def _base_settings(given: Settings, overrides: Overrides, varied: Varied) -> Settings:
    """What every run shares."""
    is_split_chosen = "data.validation_fraction" in overrides.fields
    base = given if is_split_chosen else with_validation_split(given)
    if not varied or "dropout.rule" in varied:  # A keep probability would override the arms' own.
        return with_overrides(base, {"dropout.keep_prob": None})
    return base


def _own_keep_prob(given: Settings) -> list[float]:
    """The config's keep probability, unless the baseline's arm has it already."""
    own, baseline = given.dropout.keep_prob, 1 - given.dropout.baseline_drop_rate
    return [] if own is None or math.isclose(own, baseline) else [own]


def _settle(folder: Path, asked: Base, varied: tuple[str, ...]) -> Base:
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
        records.check_not_past(arm.workdir(folder, seed), _max_steps(base, arm))
    return base, overrides


def _store(folder: Path, asked: Base, plan: Plan) -> Plan:
    """Add `plan` to the stored one. Shards that start together take turns."""
    with exclusive(folder, ".plan.lock", wait=True):
        base, overrides = _settle(folder, asked, plan.varied)
        stored = read_plan(folder)
        plan = stored.joined(plan) if stored else plan
        write_plan(folder, base, overrides, plan)
    return plan


def _show(plan: Plan, num_mine: int) -> None:
    share = "" if num_mine == len(plan.runs) else f", {num_mine} of them in this shard"
    log.info(
        "Plan: %d arms x %d seeds = %d runs%s",
        len(plan.arms),
        len(plan.seeds),
        len(plan.runs),
        share,
    )
    for arm in plan.arms:
        rates = f"keep {arm.keep_prob:.3f}  drop {1 - arm.keep_prob:.3f}  " if arm.is_a_rate else ""
        log.info("  %-5s  %s%s", arm.scenario, rates, arm.label)
    for reason in plan.left_out:
        log.warning("%s", reason)


def _run_fields(base: Settings, plan: Plan, arm: Arm, seed: int) -> dict[str, Any]:
    """The overrides of one run. The dimension is passed on only so that its result records it."""
    fields = {"scenario": arm.scenario, "seed": seed, **arm.overrides}
    for each in plan.dimensions:
        if (each.scenario, each.k) == (arm.scenario, base.id.k):
            return fields | {"id.value": each.value}
    return fields


def _max_steps(base: Settings, arm: Arm) -> int | None:
    return arm.overrides.get("max_steps", base.max_steps)


def _is_over(folder: Path, base: Settings, arm: Arm, seed: int) -> bool:
    workdir = arm.workdir(folder, seed)
    is_finished = records.finished_summary(workdir, _max_steps(base, arm)) is not None
    return is_finished or records.read_divergence(workdir) is not None


def _run_one(settings: Settings, overrides: Overrides, workdir: Path) -> None:
    try:
        summary = train_in(workdir, settings, overrides, warn_of_idle=False)
    except DivergedError as error:
        log.warning("The run diverged at step %d; the sweep goes on", error.step)
    except BusyError:
        log.warning("Another process has this run; the sweep goes on")
    else:
        log.info("Test accuracy %s", format(summary.test_accuracy, ".2%"))
