"""Small networks that weigh the evidence, and give each candidate dimension a probability.

`python -m experiments.calibration.fit` makes their weights.
"""

import functools
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from idsam.dimension.calibration.evidence import Evidence, evidence_of, variance_beyond
from idsam.dimension.calibration.views import Views

WEIGHTS_FILE = "weights.npz"
_LARGEST_SCORE = 6  # A feature is cut off at so many deviations from its mean.

Weights = Mapping[str, Any]  # A matrix for each layer, whose last row is the bias.


class Ensemble(NamedTuple):
    version: int
    moments: Evidence  # The simulations' mean and deviation of each term.
    whitening: np.ndarray  # Of a scale's standardised terms.
    usual_novelty: float  # Which one simulation in 500 exceeds.
    networks: list[Weights]


class Outputs(NamedTuple):
    """One network's logits. The last axis runs over the candidates, but for `no_dimension`."""

    by_scale: Any  # The dimension at each scale alone.
    shape: Any  # The dimension of the shape, without any noise.
    fine: Any  # With noise in a few directions counted, or along the track that visits the shape.
    coarse: Any  # With thin axes set aside, or of the shape that small clusters lie on.
    noise: Any  # How much of the variance past the candidate's axes is noise, and no bend.
    no_dimension: Any


class Beliefs(NamedTuple):
    """As `Outputs`, but probabilities, averaged over the networks."""

    by_scale: Any
    shape: Any
    fine: Any
    coarse: Any
    noise_shares: Any  # Of all the variance.
    no_dimension: Any
    novelty: Any  # Above 1, the data is unlike the simulations.


def forward(weights: Weights, scores: Evidence, xp: Any = np) -> Outputs:
    """From standardised evidence. `xp` is NumPy or JAX's."""

    def linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[name][:-1] + weights[name][-1]

    def layer(name: str, inputs: Any, context: Any = 0.0) -> Any:
        return xp.maximum(linear(name, inputs) + context, 0)

    scale = layer("scale_2", layer("scale_1", scores.of_scale))
    local = layer("local_1", scores.by_candidate, linear("context", scale)[..., None, :])
    local = layer("local_2", local)
    by_scale = linear("by_scale", local)[..., 0]
    # Pool the scales' features and probabilities for the joint head.
    votes = xp.swapaxes(xp.log(softmax(by_scale, xp) + 1e-3), -1, -2) / 3 + 2
    pooled = [local.mean(axis=-3), local.max(axis=-3), votes, scores.of_whole]
    overall = linear("overall", xp.concatenate([scale[..., 0, :], scale.mean(axis=-2)], axis=-1))
    joint = layer("joint_1", xp.concatenate(pooled, axis=-1), overall[..., None, :])
    joint = layer("joint_2", joint, linear("rivals", joint.max(axis=-2, keepdims=True)))
    shape, fine, coarse, noise = xp.moveaxis(linear("heads", joint), -1, 0)
    no_dimension = linear("no_dimension", joint.max(axis=-2))[..., 0]
    return Outputs(by_scale, shape, fine, coarse, noise, no_dimension)


def beliefs_about(views: Views, ensemble: Ensemble) -> Beliefs:
    """The networks disagree where the data is unlike the simulations, which widens an interval."""
    scores = standardised(evidence_of(views), ensemble.moments)
    outputs = [forward(each, scores) for each in ensemble.networks]
    *choices, noise, no_dimension = (np.array(each, float) for each in zip(*outputs, strict=True))
    by_scale, shape, fine, coarse = (softmax(each).mean(axis=0) for each in choices)
    return Beliefs(
        by_scale,
        shape,
        fine,
        coarse,
        noise_shares=_sigmoid(noise).mean(axis=0) * variance_beyond(views),
        no_dimension=_sigmoid(no_dimension).mean(axis=0),
        novelty=mahalanobis(scores, ensemble.whitening) / ensemble.usual_novelty,
    )


def standardised(evidence: Evidence, moments: Evidence) -> Evidence:
    scores = (
        (terms - mean) / deviation
        for terms, (mean, deviation) in zip(evidence, moments, strict=True)
    )
    return Evidence(*(each.clip(-_LARGEST_SCORE, _LARGEST_SCORE) for each in scores))


def mahalanobis(scores: Evidence, whitening: np.ndarray) -> np.ndarray:
    """How far the scales' features lie from those of the simulations, on average."""
    return np.linalg.norm(scores.of_scale @ whitening, axis=-1).mean(axis=-1)


def softmax(logits: Any, xp: Any = np) -> Any:
    weights = xp.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


@functools.cache
def shipped_ensemble() -> Ensemble:
    with (resources.files(__package__) / WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        arrays = dict(stored)
    version, usual_novelty = int(arrays.pop("format_version")), float(arrays.pop("usual_novelty"))
    moments, whitening = Evidence(*map(arrays.pop, Evidence._fields)), arrays.pop("whitening")
    by_network = zip(*arrays.values(), strict=True)
    networks: list[Weights] = [dict(zip(arrays, each, strict=True)) for each in by_network]
    return Ensemble(version, moments, whitening, usual_novelty, networks)
