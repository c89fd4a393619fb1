"""From settings and their data to a plan. Nothing is written here."""

import logging
from collections.abc import Collection
from pathlib import Path

from idsam.common.errors import InputError
from idsam.rules.thesis import p_prime
from idsam.runs import records
from idsam.runs.fingerprints import other_data
from idsam.runs.idle_settings import warn_of_idle_settings
from idsam.runs.preparation import checked_trainer
from idsam.runs.resolving import check_same_data, search_training_data
from idsam.runs.run_data import RunData, load_run_data
from idsam.runs.settings import Settings
from idsam.studies.findings import DEFAULT_KS
from idsam.studies.sweep.arms import Dimension, Request, choose_arms
from idsam.studies.sweep.plan import Plan, read_plan

log = logging.getLogger(__name__)


def plan_scenario(
    folder: Path,
    settings: Settings,
    num_seeds: int,
    keep_probs: tuple[float, ...],
    without: Collection[str],
) -> Plan:
    """`without` names families of arms. Dimensions that `folder` has stored are kept."""
    data, stored = load_run_data(settings), read_plan(folder)
    if data.test is None:
        raise InputError(
            "A sweep compares its arms on a test split. Set data.test_fraction above 0, or name "
            "one with data.test_source."
        )
    warn_of_idle_settings(settings, data)
    if stored:
        _check_same_data(folder, stored, settings, data)
    data = data.prepared(data.fit(settings.data.scale))
    checked_trainer(settings, data)

    known = stored.dimensions if stored else ()
    dimensions = tuple(each for each in known if each.scenario == settings.scenario)
    unmeasured = []
    try:
        dimensions = dimensions or _dimensions(settings, data)
    except InputError as error:
        if not data.is_tabular:
            raise
        # A table of a few categories may have no dimension, and the other arms need none.
        unmeasured = [f"p' ({settings.scenario}) is left out: {error}"]
    arms, unusable = choose_arms(Request(settings, dimensions, keep_probs), without)
    seeds = tuple(range(settings.seed, settings.seed + num_seeds))
    left_out = (*unmeasured, *unusable)
    return Plan(
        data.fingerprints.content, dimensions, arms, seeds, left_out, data.fingerprints.files
    )


def _dimensions(settings: Settings, data: RunData) -> tuple[Dimension, ...]:
    if settings.id.value is not None:
        by_k = {settings.id.k: settings.id.value}
    else:
        ks = sorted({settings.id.k, *(k for k in DEFAULT_KS if k < len(data.id_rows))})
        neighbourhoods = search_training_data(settings, data, ks[-1])
        by_k = {k: neighbourhoods.estimate(k, settings.id.method).value for k in ks}
    return tuple(
        Dimension(settings.scenario, k, value, p_prime(value, data.example_shape))
        for k, value in by_k.items()
    )


def _check_same_data(folder: Path, stored: Plan, settings: Settings, data: RunData) -> None:
    if data.fingerprints.match(stored.data_fingerprint, stored.files_fingerprint):
        return
    # A run knows more of its data than the plan does, and so can tell another JPEG library.
    for arm in stored.arms:
        begun = records.read_config(arm.workdir(folder, settings.seed))
        if begun and arm.scenario == settings.scenario:
            return check_same_data(folder, begun[1], data)
    raise other_data(folder)
