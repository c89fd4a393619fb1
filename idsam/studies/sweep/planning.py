"""From settings and their data to a plan. Nothing is written here."""

from collections.abc import Collection
from pathlib import Path

from idsam.analysis.estimate import DEFAULT_KS
from idsam.common.errors import InputError
from idsam.config.loading import with_overrides
from idsam.config.settings import Settings
from idsam.rules.thesis import p_prime
from idsam.runs.fingerprints import Fingerprints, other_data
from idsam.runs.idle_settings import idle_settings, warn_of_idle
from idsam.runs.resolving import search_training_data
from idsam.runs.run_data import RunData
from idsam.runs.suitability import check_trainable, has_dropout, without_dropout
from idsam.runs.whole_data import LastRead
from idsam.studies.sweep import fairness
from idsam.studies.sweep.arms import BASELINE, Arm, Dimension, Request, choose_arms
from idsam.studies.sweep.plan import Base, Plan, read_plan
from idsam.studies.sweep.varying import Varied, arm_at, varied_arms


def plan_scenario(
    folder: Path,
    settings: Settings,
    num_seeds: int,
    keep_probs: tuple[float, ...],
    without: Collection[str],
    last_read: LastRead,
) -> Plan:
    """`without` names families of arms. Dimensions that `folder` has stored are kept."""
    data, stored = fairness.load_with_test_split(settings, last_read), read_plan(folder)
    warn_of_idle(idle_settings(with_overrides(settings, {"dropout.rule": "thesis"}), data))
    if stored and not _has_same_data(stored, data.fingerprints):
        # A run knows more of its data than the plan does, and so can tell another JPEG library.
        own = [arm for arm in stored.arms if arm.scenario == settings.scenario]
        if not fairness.check_data_of_begun_runs(folder, own, data):
            raise other_data(folder)
    data = data.prepared(data.fit(settings.data))
    check_trainable(settings, data)
    if not has_dropout(settings, data):
        raise without_dropout(settings, "Varying dropout.keep_prob")

    known = stored.dimensions if stored else ()
    dimensions = tuple(each for each in known if each.scenario == settings.scenario)
    unmeasured: list[str] = []
    caveats: list[str] = []
    try:
        if not dimensions:
            dimensions, caveats = dimensions_of(settings, data)
    except InputError as error:
        if not data.is_tabular:
            raise
        # A table of a few categories may have no dimension, and the other arms need none.
        unmeasured = [f"p' ({settings.scenario}) is left out: {error}"]
    arms, unusable = choose_arms(Request(settings, dimensions, keep_probs), without)
    return Plan(
        data.fingerprints.content,
        dimensions,
        arms,
        seeds=tuple(range(settings.seed, settings.seed + num_seeds)),
        left_out=(*unmeasured, *unusable),
        files_fingerprint=data.fingerprints.files,
        caveats=tuple(caveats),
    )


def plan_varied(
    folder: Path, base: Base, num_seeds: int, varied: Varied, last_read: LastRead
) -> Plan:
    """Stored arms are examined with the new ones, since they get the new seeds too."""
    settings, stored = base[0], read_plan(folder)
    baseline, *asked = varied_arms(settings.scenario, varied)
    earlier = [arm for arm in stored.arms if arm.scenario == settings.scenario] if stored else []
    _check_same_baseline(folder, stored.arms if stored else (), baseline)
    cells = (arm_at(settings.scenario, cell) for arm in earlier for cell in arm.cells)
    by_name: dict[str, Arm] = {}
    for arm in (baseline, *cells, *asked):
        by_name.setdefault(arm.name, arm)

    examined = list(fairness.examine(folder, base, list(by_name.values()), last_read))
    content, files = examined[0].data_fingerprints
    if stored and not _has_same_data(stored, Fingerprints(content, files)):
        raise other_data(folder)
    refusals = tuple(each.refusal for each in examined if each.refusal)
    if len(refusals) == len(examined):
        raise InputError(refusals[0])
    first, *others = (each.idle for each in examined)
    warn_of_idle({name: first[name] for name in first if all(name in own for own in others)})
    return Plan(
        content,
        dimensions=(),
        arms=fairness.distinct_arms(examined, earlier),
        seeds=tuple(range(settings.seed, settings.seed + num_seeds)),
        left_out=refusals,
        files_fingerprint=files,
        varied=tuple(varied),
    )


def dimensions_of(settings: Settings, data: RunData) -> tuple[tuple[Dimension, ...], list[str]]:
    """At each k of the thesis's Table 1 and at `id.k`, with their caveats. One search serves."""
    caveats: list[str] = []
    if settings.id.value is not None:
        by_k = {settings.id.k: settings.id.value}
    else:
        ks = sorted({settings.id.k, *(k for k in DEFAULT_KS if k < len(data.id_rows))})
        neighbourhoods, caveats = search_training_data(settings, data, ks[-1])
        by_k = {k: neighbourhoods.estimate(k, settings.id.method).value for k in ks}
    dimensions = (
        Dimension(settings.scenario, k, value, p_prime(value, data.example_shape))
        for k, value in by_k.items()
    )
    return tuple(dimensions), caveats


def _check_same_baseline(folder: Path, stored: Collection[Arm], baseline: Arm) -> None:
    for arm in stored:
        if BASELINE in arm.roles and arm.name != baseline.name:
            raise InputError(
                f"The baseline in {folder} is {arm.roles[0]}. Name those values first in --vary, "
                "or choose another --workdir."
            )


def _has_same_data(stored: Plan, fingerprints: Fingerprints) -> bool:
    return fingerprints.match(stored.data_fingerprint, stored.files_fingerprint)
