"""Opening a trained work directory."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np
from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.data.preprocessing.protocol import Scaling
from idsam.runs import checkpoints, records
from idsam.runs.assembly import build_model
from idsam.runs.config import complete
from idsam.training.devices import plan_placement
from idsam.training.evaluation import Classifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedRun:
    config: ConfigDict
    resolved: records.Resolved
    classifier: Classifier


def load_trained(workdir: str | os.PathLike[str]) -> TrainedRun:
    """The model at a run's latest checkpoint."""
    folder = Path(workdir).expanduser()
    stored, steps = records.read_config(folder), checkpoints.saved_steps(folder)
    if not stored or not steps:
        raise InputError(f"{folder} holds no trained model. Give the --workdir of `idsam train`.")
    config, resolved = complete(stored[0]), stored[1]
    if steps[-1] < resolved.total_steps:
        log.warning("The model has taken %d of its %d steps", steps[-1], resolved.total_steps)
    model = build_model(config, len(resolved.class_names))
    devices = jax.local_devices()
    placement = plan_placement(len(devices), 1, devices)
    example = np.zeros((1, *resolved.image_shape), np.float32)
    shapes = jax.eval_shape(
        lambda: model.init(jax.random.key(0), example, train=False, keep_prob=None)
    )
    like = jax.tree.map(lambda shape: shape.update(sharding=placement.replicated), shapes)
    variables = checkpoints.restore_variables(folder, steps[-1], like)
    pixels = Scaling(**resolved.pixels)
    classifier = Classifier(model, variables, pixels, placement, config.eval.batch_size)
    return TrainedRun(config, resolved, classifier)
