"""A trained model, with all that it takes to use it, and how a work directory gives one."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from idsam.common.arrays import take
from idsam.common.errors import InputError
from idsam.config.loading import settings_of
from idsam.config.settings import Settings
from idsam.data.batches import for_device, place
from idsam.data.images.augment import standardise
from idsam.data.preprocessing.catalogue import from_record
from idsam.inference.intake import Intake
from idsam.models.catalogue import first_variables
from idsam.models.pretrained.transfer import TRUNK, with_trunk
from idsam.runs.assembly import build_model
from idsam.runs.scoring import last_keep_prob
from idsam.training.devices import Placement, plan_placement
from idsam.training.evaluation import Classifier
from idsam.workdir import checkpoints, records

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainedModel:
    """`module.apply(variables, preprocess(source), train=False, keep_prob=None)` gives logits."""

    module: nn.Module
    variables: dict[str, Any] = field(repr=False)
    class_names: tuple[str, ...]
    keep_prob: float  # The last in training. Monte Carlo dropout uses it.
    _intake: Intake = field(repr=False)

    @property
    def example_shape(self) -> tuple[int, ...]:
        return self._intake.example_shape

    def preprocess(self, source: Any) -> np.ndarray:
        """The module's float32 input, for anything that `idsam.predict` takes."""
        examples = self._intake.read(source).examples
        values = jax.device_put(for_device(take(examples, np.arange(len(examples)))))
        return np.asarray(standardise(values, self._intake.preprocessor.scaling))


def intake_of(model: TrainedModel) -> Intake:
    return model._intake


def classifier_of(model: TrainedModel) -> Classifier:
    intake, placement = intake_of(model), _local_placement()
    variables = place(model.variables, placement.replicated)
    batch_size = intake.settings.eval.batch_size
    if intake.backbone:  # A head may have been scored on far larger batches of features.
        batch_size = min(batch_size, 16 * placement.mesh.size)
    return Classifier(model.module, variables, intake.preprocessor.scaling, placement, batch_size)


def variable_shapes(module: nn.Module, example_shape: tuple[int, ...]) -> dict[str, Any]:
    return jax.eval_shape(lambda: first_variables(module, jax.random.key(0), example_shape))


def read_run(folder: Path) -> tuple[Settings, records.Resolved]:
    stored = records.read_config(folder)
    if not stored or not checkpoints.saved_steps(folder):
        raise InputError(f"{folder} holds no trained model. Give the --workdir of `idsam train`.")
    return settings_of(stored[0]), stored[1]


def load_trained(folder: Path) -> TrainedModel:
    """The model at a run's latest checkpoint."""
    (settings, resolved), step = read_run(folder), checkpoints.saved_steps(folder)[-1]
    dropout, backbone = checkpoints.read_notes(folder, step).dropout, resolved.backbone
    if step < resolved.total_steps:
        log.warning("The model has taken %d of its %d steps", step, resolved.total_steps)
    module = build_model(settings, len(resolved.class_names), backbone)
    example_shape, everywhere = tuple(resolved.example_shape), _local_placement().replicated
    shapes = variable_shapes(module, example_shape)
    like = jax.tree.map(lambda shape: shape.update(sharding=everywhere), shapes)
    if backbone and settings.is_frozen:  # Its checkpoints hold only the head.
        head = {"params": {name: part for name, part in like["params"].items() if name != TRUNK}}
        variables = with_trunk(
            checkpoints.restore_variables(folder, step, head), backbone.weights()
        )
    else:
        variables = checkpoints.restore_variables(folder, step, like)
    keep_prob = last_keep_prob(resolved, dropout.keep_prob) if dropout else resolved.keep_prob
    class_names, preprocessor = tuple(resolved.class_names), from_record(resolved.preprocessor)
    intake = Intake(settings, example_shape, preprocessor, backbone, class_names)
    return TrainedModel(module, variables, class_names, keep_prob, intake)


def _local_placement() -> Placement:
    devices = jax.local_devices()
    return plan_placement(len(devices), 1, devices)
