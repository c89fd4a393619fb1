"""A run's keep probability: given, or from the data's intrinsic dimension."""

import logging
from dataclasses import dataclass

from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.common.storage import cache_directory
from idsam.dimension.intrinsic import Neighbourhoods, find_neighbourhoods, warn_of_near_copies
from idsam.rules.thesis import p_prime, warn_if_low
from idsam.runs.run_data import RunData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DropoutChoice:
    intrinsic_dimension: float | None
    p_prime: float | None
    keep_prob: float


def search_training_data(config: ConfigDict, data: RunData, k: int) -> Neighbourhoods:
    neighbourhoods = find_neighbourhoods(
        data.train.source,
        k,
        rows=data.id_rows,
        max_samples=config.id.max_samples,
        repeats=config.id.repeats,
        seed=config.data.split_seed,
        memory_budget=config.id.memory_budget,
        cache_dir=cache_directory(),
    )
    if copies := neighbourhoods.surveys[0].num_duplicates:
        log.info("%d exact copies are left out of the intrinsic dimension", copies)
    warn_of_near_copies(neighbourhoods)
    return neighbourhoods


def choose_dropout(config: ConfigDict, data: RunData) -> DropoutChoice:
    dimension, keep_prob = config.id.value, config.dropout.keep_prob
    if dimension is None and keep_prob is None:
        neighbourhoods = search_training_data(config, data, config.id.k)
        dimension = neighbourhoods.estimate(config.id.k, config.id.method).value
    rule = None if dimension is None else p_prime(dimension, data.image_shape)
    if keep_prob is None and rule is not None:
        keep_prob = rule if config.dropout.p_prime_is == "keep" else 1 - rule
        if not 0 < keep_prob <= 1:
            raise InputError(
                f"The intrinsic dimension {dimension:.2f} gives p' = {rule:.2f} for images of "
                f"shape {data.image_shape}, which is no usable probability. Set one yourself, for "
                "example with --config.dropout.keep_prob=0.7."
            )
    return DropoutChoice(dimension, rule, keep_prob)


def announce(choice: DropoutChoice, config: ConfigDict) -> None:
    if choice.p_prime is not None:
        log.info(
            "Intrinsic dimension %.2f (%s, k=%d%s) gives p' = %.2f",
            choice.intrinsic_dimension,
            config.id.method,
            config.id.k,
            "" if config.id.value is None else ", given",
            choice.p_prime,
        )
    log.info(
        "Keep probability %.2f, drop rate %.2f (from %s)",
        choice.keep_prob,
        1 - choice.keep_prob,
        "p'" if config.dropout.keep_prob is None else "dropout.keep_prob",
    )
    warn_if_low(choice.keep_prob)
