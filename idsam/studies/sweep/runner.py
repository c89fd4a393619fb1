"""Planning a sweep from a config, and running it."""

import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from idsam.common.errors import InputError, check_choice
from idsam.common.progress import progress
from idsam.common.storage import read_json, write_json
from idsam.rules.thesis import p_prime
from idsam.runs import records
from idsam.runs.config import FREE_FIELDS, complete, with_fields
from idsam.runs.dropout_rule import search_training_data
from idsam.runs.run_data import RunData, load_run_data
from idsam.runs.train import train
from idsam.runs.validation import SCENARIOS, validate
from idsam.studies.findings import DEFAULT_KS
from idsam.studies.sweep import plan as plans
from idsam.studies.sweep.plan import Arm, Dimension, Plan
from idsam.training.loop import DivergedError

log = logging.getLogger(__name__)

_VALIDATION_FRACTION = 0.1


def sweep(
    config: ConfigDict | Mapping[str, Any],
    workdir: str | os.PathLike[str],
    *,
    seeds: int = 5,
    scenarios: Sequence[str] = (),
    keep_probs: Sequence[float] = (),
    p_prime_as_drop: bool = False,
    baseline_as_keep: bool = False,
    shard: tuple[int, int] = (0, 1),
    plan_only: bool = False,
) -> None:
    """Train `config` at the baseline rate, at p' for k = 3, 5, 10 and 20, and with no dropout.

    Called again on the same directory, it resumes, and adds any new seeds, arms or scenarios.

    Args:
        config: The settings of every run. Without a validation split, it is given one of 10%.
        workdir: Holds the plan, and an ordinary work directory for each run.
        seeds: How many paired seeds, counted from `config.seed`.
        scenarios: "full", "tenth" or both; by default the config's.
        keep_probs: More arms.
        p_prime_as_drop: Add arms that read each p' as a drop rate.
        baseline_as_keep: Add an arm that reads the baseline rate as a keep probability.
        shard: (i, n) takes every n-th run, from the i-th. Count from 0 or from 1.
        plan_only: Store and log the plan, and train nothing.
    """
    base, folder = _base_config(complete(config)), Path(workdir).expanduser()
    _check_options(seeds, scenarios, keep_probs, shard)
    _check_directory(folder, base)
    plan = None
    for scenario in scenarios or [base.scenario]:
        settings = with_fields(base, {"scenario": scenario})
        part = _plan_scenario(settings, seeds, keep_probs, p_prime_as_drop, baseline_as_keep)
        plan = plan.joined(part) if plan else part
    assert plan is not None
    plan = _store(folder, base, plan)
    mine = plan.runs[shard[0] % shard[1] :: shard[1]]
    _show(plan, len(mine))
    waiting = [(arm, seed) for arm, seed in mine if not _is_over(arm.workdir(folder, seed), base)]
    done = len(mine) - len(waiting)
    for arm, seed in progress(waiting, "Sweep", initial=done, total=len(mine), unit="run"):
        fields = _run_fields(base, plan, arm, seed)
        flags = [f"--config.{name}={value}" for name, value in fields.items()]
        command = ["python", "-m", "idsam.main", f"--config={folder / plans.BASE_CONFIG}", *flags]
        log.info("\n%s, seed %d. To repeat it alone: %s", arm.label, seed, shlex.join(command))
        if not plan_only:
            _run_one(with_fields(base, fields), arm.workdir(folder, seed))


def _base_config(config: ConfigDict) -> ConfigDict:
    validate(config)
    if config.dropout.keep_prob is not None:
        raise InputError(
            "A sweep sets dropout.keep_prob itself. Unset it, and add that value as an arm with "
            f"--keep-probs={config.dropout.keep_prob}."
        )
    if config.data.validation_fraction:
        return config
    log.info("10% of the training data is held out, to choose the best arm on")
    return with_fields(config, {"data.validation_fraction": _VALIDATION_FRACTION})


def _check_options(
    seeds: int, scenarios: Sequence[str], keep_probs: Sequence[float], shard: tuple[int, int]
) -> None:
    if seeds < 1:
        raise InputError(f"seeds is {seeds}; it must be at least 1.")
    for scenario in scenarios:
        check_choice("The scenario", scenario, SCENARIOS)
    for keep_prob in keep_probs:
        if not 0 < keep_prob <= 1:
            raise InputError(f"The keep probability {keep_prob} must be above 0 and at most 1.")
    if shard[1] < 1 or not 0 <= shard[0] <= shard[1]:
        raise InputError(f"The shard {shard[0]}/{shard[1]} must be i/n, with i from 0 to n.")


def _check_directory(folder: Path, base: ConfigDict) -> None:
    if (folder / "config.json").exists():
        raise InputError(f"{folder} holds a single run. Choose another --workdir for the sweep.")
    if (folder / plans.BASE_CONFIG).exists():
        stored = read_json(folder / plans.BASE_CONFIG)
        # Scenarios can be added. The baseline is free in a run, but here it names an arm.
        free = (FREE_FIELDS | {"scenario"}) - {"dropout.baseline_drop_rate"}
        records.check_same_settings(folder, stored, base, free)


def _plan_scenario(
    config: ConfigDict,
    seeds: int,
    keep_probs: Sequence[float],
    p_prime_as_drop: bool,
    baseline_as_keep: bool,
) -> Plan:
    data, baseline = load_run_data(config), config.dropout.baseline_drop_rate
    dimensions = tuple(
        Dimension(config.scenario, k, value, p_prime(value, data.image_shape))
        for k, value in _dimensions(config, data).items()
    )
    wanted = [(plans.BASELINE, 1 - baseline), (plans.NO_DROPOUT, 1.0)]
    for each in dimensions:
        role, is_keep = plans.p_prime_role(each.k), config.dropout.p_prime_is == "keep"
        wanted.append((role, each.p_prime if is_keep else 1 - each.p_prime))
        if p_prime_as_drop:
            wanted.append((f"{role} as drop rate", 1 - each.p_prime))
    if baseline_as_keep:
        wanted.append((f"{plans.BASELINE} as keep probability", baseline))
    wanted += [(plans.GRID, float(keep_prob)) for keep_prob in keep_probs]
    arms, left_out = plans.choose_arms(config.scenario, wanted)
    numbers = tuple(range(config.seed, config.seed + seeds))
    return Plan(data.fingerprint, dimensions, arms, numbers, left_out)


def _dimensions(config: ConfigDict, data: RunData) -> dict[int, float]:
    if config.id.value is not None:
        return {config.id.k: config.id.value}
    ks = sorted({config.id.k, *(k for k in DEFAULT_KS if k < len(data.id_rows))})
    neighbourhoods = search_training_data(config, data, ks[-1])
    return {k: neighbourhoods.estimate(k, config.id.method).value for k in ks}


def _store(folder: Path, base: ConfigDict, plan: Plan) -> Plan:
    """Add `plan` to the stored one. Shards that start together take turns."""
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".plan.lock"):
        _check_directory(folder, base)
        if stored := plans.read_plan(folder):
            records.check_same_data(folder, stored.data_fingerprint, plan.data_fingerprint)
            plan = stored.joined(plan)
        write_json(folder / plans.BASE_CONFIG, base.to_dict())
        plans.write_plan(folder, plan)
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
        log.info(
            "  %-5s  keep %.3f  drop %.3f  %s",
            *(arm.scenario, arm.keep_prob, 1 - arm.keep_prob, arm.label),
        )
    for reason in plan.left_out:
        log.warning("%s", reason)


def _run_fields(base: ConfigDict, plan: Plan, arm: Arm, seed: int) -> dict[str, Any]:
    """The overrides of one run. The dimension is passed on only so that its result records it."""
    fields = {"scenario": arm.scenario, "seed": seed, "dropout.keep_prob": arm.keep_prob}
    for each in plan.dimensions:
        if (each.scenario, each.k) == (arm.scenario, base.id.k):
            return fields | {"id.value": each.value}
    return fields


def _is_over(workdir: Path, base: ConfigDict) -> bool:
    summary = records.read_summary(workdir)
    is_finished = summary is not None and summary.reached(base.max_steps)
    return is_finished or records.read_divergence(workdir) is not None


def _run_one(config: ConfigDict, workdir: Path) -> None:
    try:
        log.info("Test accuracy %.2f%%", 100 * train(config, workdir).test_accuracy)
    except DivergedError as error:
        log.warning("The run diverged at step %d; the sweep goes on", error.step)
    except records.BusyError:
        log.warning("Another process has this run; the sweep goes on")
