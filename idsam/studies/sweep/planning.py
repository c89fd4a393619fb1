"""From settings and their data to a plan. Nothing is written here."""

import dataclasses
import logging
from collections.abc import Collection
from pathlib import Path

from idsam.analysis.estimate import DEFAULT_KS
from idsam.common.errors import InputError
from idsam.config.loading import with_overrides
from idsam.config.settings import Settings
from idsam.config.validation import check_has_source, validate
from idsam.rules.thesis import p_prime, usable_keep_prob
from idsam.runs.assembly import choose_model
from idsam.runs.fingerprints import other_data
from idsam.runs.idle_settings import warn_of_idle_settings
from idsam.runs.resolving import measure_dimension, search_training_data
from idsam.runs.run_data import RunData, load_run_data
from idsam.runs.same_data import check_same_data
from idsam.runs.suitability import check_trainable
from idsam.studies.sweep.arms import BASELINE, Arm, Dimension, Request, choose_arms
from idsam.studies.sweep.plan import Plan, read_plan
from idsam.studies.sweep.varying import Varied, varied_arms
from idsam.workdir import records

log = logging.getLogger(__name__)


def plan_scenario(
    folder: Path,
    settings: Settings,
    num_seeds: int,
    keep_probs: tuple[float, ...],
    without: Collection[str],
) -> Plan:
    """`without` names families of arms. Dimensions that `folder` has stored are kept."""
    data, stored = _load_with_test_split(settings), read_plan(folder)
    warn_of_idle_settings(settings, data, varied=["dropout.rule"])  # p' is one arm of several.
    if stored:
        _check_same_data(folder, stored, settings, data)
    data = data.prepared(data.fit(settings.data))
    check_trainable(settings, data)

    known = stored.dimensions if stored else ()
    dimensions = tuple(each for each in known if each.scenario == settings.scenario)
    unmeasured = []
    try:
        dimensions = dimensions or dimensions_of(settings, data)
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


def plan_varied(folder: Path, base: Settings, num_seeds: int, varied: Varied) -> Plan:
    """Every arm is checked against its data, so that none fails hours into the sweep."""
    arms, stored = varied_arms(base.scenario, varied), read_plan(folder)
    by_arm = {arm: with_overrides(base, arm.overrides) for arm in arms}
    for settings in by_arm.values():
        validate(settings)
        check_has_source(settings)
    first = by_arm[arms[0]]
    data = _load_with_test_split(first)
    warn_of_idle_settings(first, data, varied)
    if stored:
        _check_same_baseline(folder, stored, arms[0])
        _check_same_data(folder, stored, first, data)

    loaded, prepared = _what_is_loaded(first), data.prepared(data.fit(first.data))
    refusals = {}
    for arm, settings in by_arm.items():
        if _what_is_loaded(settings) != loaded:
            own = _load_with_test_split(settings)
            loaded, prepared = _what_is_loaded(settings), own.prepared(own.fit(settings.data))
        model = choose_model(settings, prepared.model.record())
        check_trainable(settings, dataclasses.replace(prepared, model=model))
        if reason := _refusal_of_thesis(settings, prepared):
            refusals[arm] = f"{arm.roles[0]} ({arm.scenario}) is left out: {reason}"
    if len(refusals) == len(arms):
        raise InputError(refusals[arms[0]])
    return Plan(
        data.fingerprints.content,
        dimensions=(),
        arms=tuple(arm for arm in arms if arm not in refusals),
        seeds=tuple(range(base.seed, base.seed + num_seeds)),
        left_out=tuple(refusals.values()),
        files_fingerprint=data.fingerprints.files,
        varied=tuple(varied),
    )


def _refusal_of_thesis(settings: Settings, data: RunData) -> InputError | None:
    """Eq. 10 is often no probability, and that should not stop the other arms."""
    if settings.rule == "thesis":
        try:
            dimension = settings.id.value or measure_dimension(settings, data)
            usable_keep_prob(dimension, data.example_shape, settings.dropout.p_prime_is)
        except InputError as error:
            return error
    return None


def _check_same_baseline(folder: Path, stored: Plan, baseline: Arm) -> None:
    for arm in stored.arms:
        if BASELINE in arm.roles and arm.name != baseline.name:
            raise InputError(
                f"The baseline in {folder} is {arm.roles[0]}. Name those values first in --vary, "
                "or choose another --workdir."
            )


def _what_is_loaded(settings: Settings) -> tuple[object, ...]:
    return settings.data, settings.model.pretrained, settings.id.scope


def _load_with_test_split(settings: Settings) -> RunData:
    data = load_run_data(settings)
    if data.test is None:
        raise InputError(
            "A sweep compares its arms on a test split. Set data.test_fraction above 0, or name "
            "one with data.test_source."
        )
    return data


def dimensions_of(settings: Settings, data: RunData) -> tuple[Dimension, ...]:
    """At each k of the thesis's Table 1, and at `id.k`. One search serves them all."""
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
        begun = records.read_run(arm.workdir(folder, settings.seed))
        if begun and arm.scenario == settings.scenario:
            return check_same_data(folder, begun.resolved, data)
    raise other_data(folder)
