"""Exact intrinsic dimension, a dropout probability from it, and SAM training in JAX.

The names here, and those of `idsam.models`, are the public interface. Each loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from idsam.common.errors import InputError
from idsam.common.version import VERSION

if TYPE_CHECKING:
    from idsam.dimension.intrinsic import (
        IntrinsicDimension,
        dimension_by_class,
        intrinsic_dimension,
    )
    from idsam.dimension.neighbours import knn
    from idsam.dimension.rule import p_prime, suggest_keep_prob
    from idsam.dimension.sklearn_api import DimensionEstimator
    from idsam.studies.complexity.measures import (
        neuron_loss,
        sensitivity,
        sharpness,
        weight_norm,
    )
    from idsam.studies.complexity.of_run import measure_run
    from idsam.studies.complexity.study import complexity_study
    from idsam.studies.sweep.report import report
    from idsam.studies.sweep.runner import sweep
    from idsam.training.config import default_config, load_config
    from idsam.training.prediction import Predictions, predict
    from idsam.training.records import Summary
    from idsam.training.run import train
    from idsam.training.sam import sam

__version__ = VERSION
__all__ = [
    "DimensionEstimator",
    "InputError",
    "IntrinsicDimension",
    "Predictions",
    "Summary",
    "complexity_study",
    "default_config",
    "dimension_by_class",
    "intrinsic_dimension",
    "knn",
    "load_config",
    "measure_run",
    "neuron_loss",
    "p_prime",
    "predict",
    "report",
    "sam",
    "sensitivity",
    "sharpness",
    "suggest_keep_prob",
    "sweep",
    "train",
    "weight_norm",
]

_HOMES = {
    "dimension.intrinsic": ("IntrinsicDimension", "dimension_by_class", "intrinsic_dimension"),
    "dimension.neighbours": ("knn",),
    "dimension.rule": ("p_prime", "suggest_keep_prob"),
    "dimension.sklearn_api": ("DimensionEstimator",),
    "studies.complexity.measures": ("neuron_loss", "sensitivity", "sharpness", "weight_norm"),
    "studies.complexity.of_run": ("measure_run",),
    "studies.complexity.study": ("complexity_study",),
    "studies.sweep.report": ("report",),
    "studies.sweep.runner": ("sweep",),
    "training.config": ("default_config", "load_config"),
    "training.records": ("Summary",),
    "training.run": ("train",),
    "training.sam": ("sam",),
    "training.prediction": ("Predictions", "predict"),
}


def __getattr__(name: str) -> Any:
    if name == "models":
        return importlib.import_module("idsam.models")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"idsam.{module}"), name)
    raise AttributeError(f"module 'idsam' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
