"""What follows from a run's data. It is found once, and stored."""

import logging

from idsam.common.storage import cache_directory
from idsam.config.settings import Settings
from idsam.data.preprocessing.catalogue import to_record
from idsam.data.preprocessing.protocol import Preprocessor
from idsam.dimension.distortions import warn_of_near_copies, warn_of_ties
from idsam.dimension.estimators import METHODS
from idsam.dimension.neighbourhoods import Neighbourhoods, find_neighbourhoods
from idsam.rules.catalogue import first_state
from idsam.rules.protocol import RuleContext
from idsam.rules.thesis import p_prime, warn_if_low
from idsam.runs.assembly import build_rule, total_steps_for
from idsam.runs.run_data import RunData
from idsam.workdir.records import Resolved

log = logging.getLogger(__name__)


def resolve(settings: Settings, data: RunData, preprocessor: Preprocessor) -> Resolved:
    total_steps = total_steps_for(settings, data.model, len(data.train))
    found = settings.id.value  # Otherwise it is measured if the rule asks.

    caveats: list[str] = []

    def dimension() -> float:
        nonlocal found, caveats
        if not found:
            neighbourhoods, caveats = search_training_data(settings, data, settings.id.k)
            found = neighbourhoods.estimate(settings.id.k, settings.id.method).value
        return found

    context = RuleContext(
        data.example_shape,
        len(data.class_names),
        total_steps,
        dimension,
        settings.dropout.keep_prob,
        settings.dropout.p_prime_is,
        settings.optimizer.label_smoothing,
    )
    dropout = first_state(settings.rule, build_rule(settings), context)
    return Resolved(
        data_fingerprint=data.fingerprints.content,
        files_fingerprint=data.fingerprints.files,
        class_names=list(data.class_names),
        example_shape=list(data.example_shape),
        preprocessor=to_record(preprocessor),
        total_steps=total_steps,
        intrinsic_dimension=found,
        p_prime=p_prime(found, data.example_shape) if found else None,
        keep_prob=dropout.keep_prob,
        drop_rate=1 - dropout.keep_prob,
        rule_memory=dropout.memory,
        pretrained=data.model.record(),
        links=data.links.as_text() if data.links else None,
        caveats=caveats,
    )


def search_training_data(
    settings: Settings, data: RunData, k: int
) -> tuple[Neighbourhoods, list[str]]:
    """The neighbours, and the caveats of a dimension that `id.method` makes from them."""
    neighbourhoods = find_neighbourhoods(
        data.train.source,
        k,
        rows=data.id_rows,
        max_samples=settings.id.max_samples,
        repeats=settings.id.repeats,
        seed=settings.data.split_seed,
        memory_budget=settings.id.memory_budget,
        cache_dir=cache_directory(),
        distributed=True,
    )
    if copies := neighbourhoods.samples[0].num_duplicates:
        log.info("%d exact copies are left out of the intrinsic dimension", copies)
    if METHODS[settings.id.method].TRAITS.is_robust:
        return neighbourhoods, []
    causes = {
        "Near-copies among the training examples lower": warn_of_near_copies(neighbourhoods),
        "Ties between the training examples' distances may raise": warn_of_ties(neighbourhoods),
    }
    found = (cause for cause, evidence in causes.items() if evidence)
    return neighbourhoods, [f"{cause} the intrinsic dimension, and so p'." for cause in found]


def announce_dropout(resolved: Resolved, settings: Settings) -> None:
    if resolved.p_prime is not None:
        log.info(
            "Intrinsic dimension %.2f (%s, k=%d%s) gives p' = %.2f",
            resolved.intrinsic_dimension,
            settings.id.method,
            settings.id.k,
            "" if settings.id.value is None else ", given",
            resolved.p_prime,
        )
    log.info(
        "Keep probability %.2f, drop rate %.2f (from %s)",
        resolved.keep_prob,
        resolved.drop_rate,
        f"the {settings.rule} rule" if settings.rule else "dropout.keep_prob",
    )
    warn_if_low(resolved.keep_prob)
    if settings.sam.rho is None:
        log.info("sam.rho is unset, so rho starts at 0 and grows as the net fits")
