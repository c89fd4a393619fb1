"""The thesis's five trainings of each recipe: at the baseline rate, and at each k's p'."""

from pathlib import Path

from ml_collections import ConfigDict

import idsam
from idsam.config.loading import settings_of
from idsam.runs.run_data import load_run_data
from idsam.studies.sweep.arms import Dimension
from idsam.studies.sweep.planning import dimensions_of

from .recipes import SCENARIOS


def measure_dimensions(config: ConfigDict) -> tuple[Dimension, ...]:
    """One data set's column of Table 1."""
    settings = settings_of(config)
    data = load_run_data(settings)
    return dimensions_of(settings, data.prepared(data.fit(settings.data)))


def train_arms(
    config: ConfigDict,
    dimensions: tuple[Dimension, ...],
    workdir: Path,
    seeds: int,
    shard: tuple[int, int],
) -> None:
    keep_probs = [1 - config.dropout.baseline_drop_rate, *(each.p_prime for each in dimensions)]
    vary = {"dropout.keep_prob": [round(keep_prob, 6) for keep_prob in keep_probs]}
    idsam.sweep(config, workdir, seeds=seeds, vary=vary, scenarios=SCENARIOS, shard=shard)
