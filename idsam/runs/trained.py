"""Opening a trained work directory."""

import logging
import os
from dataclasses import dataclass

import jax

from idsam.common.errors import InputError
from idsam.data.preprocessing.catalogue import from_record
from idsam.data.preprocessing.protocol import Preprocessor
from idsam.models.catalogue import first_variables
from idsam.runs import checkpoints, records
from idsam.runs.assembly import build_model
from idsam.runs.config import settings_of
from idsam.runs.scoring import last_keep_prob
from idsam.runs.settings import Settings
from idsam.runs.workdir import local_folder
from idsam.training.devices import plan_placement
from idsam.training.evaluation import Classifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedRun:
    settings: Settings
    resolved: records.Resolved
    preprocessor: Preprocessor
    classifier: Classifier
    keep_prob: float


def load_trained(workdir: str | os.PathLike[str]) -> TrainedRun:
    """The model at a run's latest checkpoint."""
    folder = local_folder(workdir)
    stored, steps = records.read_config(folder), checkpoints.saved_steps(folder)
    if not stored or not steps:
        raise InputError(f"{folder} holds no trained model. Give the --workdir of `idsam train`.")
    settings, resolved, step = settings_of(stored[0]), stored[1], steps[-1]
    dropout = checkpoints.read_notes(folder, step).dropout
    if step < resolved.total_steps:
        log.warning("The model has taken %d of its %d steps", step, resolved.total_steps)
    model = build_model(settings, len(resolved.class_names))
    devices = jax.local_devices()
    placement = plan_placement(len(devices), 1, devices)
    example_shape = tuple(resolved.example_shape)
    shapes = jax.eval_shape(lambda: first_variables(model, jax.random.key(0), example_shape))
    like = jax.tree.map(lambda shape: shape.update(sharding=placement.replicated), shapes)
    variables = checkpoints.restore_variables(folder, step, like)
    preprocessor = from_record(resolved.preprocessor)
    classifier = Classifier(
        model, variables, preprocessor.scaling, placement, settings.eval.batch_size
    )
    keep_prob = last_keep_prob(resolved, dropout.keep_prob) if dropout else resolved.keep_prob
    return TrainedRun(settings, resolved, preprocessor, classifier, keep_prob)
