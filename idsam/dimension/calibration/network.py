"""Small networks that weigh the evidence, and give each candidate dimension a probability.

`python -m experiments.calibration.fit` makes their weights.
"""

import functools
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from idsam.dimension.calibration.evidence import CANDIDATES, Evidence

WEIGHTS_FILE = "weights.npz"
WEIGHTS_VERSION = 2
_NEAR = 1.3  # Candidates within this factor of the median are averaged with it.
_RIVAL = 2.5  # Those beyond this factor are another reading, such as that the noise is the shape.
_CLEAR_LEAD = 0.8
_TAIL = 0.02
_LEAST_ERROR = 1.03

Weights = Mapping[str, Any]  # A matrix for each layer, whose last row is the bias.


class Verdict(NamedTuple):
    value: float
    interval: tuple[float, float]


def forward(weights: Weights, evidence: Evidence, xp: Any = np) -> tuple[Any, Any]:
    """The candidates' logits at each scale alone, and from all scales. `xp` is NumPy or JAX's."""

    def linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[name][:-1] + weights[name][-1]

    def layer(name: str, inputs: Any, context: Any = 0.0) -> Any:
        return xp.maximum(linear(name, inputs) + context, 0)

    def standard(name: str) -> Any:
        mean, deviation = weights[name]
        return xp.clip((getattr(evidence, name) - mean) / deviation, -5, 5)

    scale = layer("scale_2", layer("scale_1", standard("of_scale")))
    local = layer("local_1", standard("by_candidate"), linear("context", scale)[..., None, :])
    local = layer("local_2", local)
    by_scale = linear("by_scale", local)[..., 0]
    # Each scale's vote, and each candidate's case at its best and on average, go before the judge.
    votes = softmax(by_scale, xp)
    cases = [
        local.mean(axis=-3),
        local.max(axis=-3),
        xp.swapaxes(xp.log(votes + 1e-3), -1, -2) / 3 + 2,
        standard("of_whole"),
    ]
    overall = linear("overall", xp.concatenate([scale[..., 0, :], scale.mean(axis=-2)], axis=-1))
    joint = layer("joint_1", xp.concatenate(cases, axis=-1), overall[..., None, :])
    rivals = linear("rivals", joint.max(axis=-2, keepdims=True))
    return by_scale, linear("jointly", layer("joint_2", joint, rivals))[..., 0]


def probabilities(networks: list[Weights], evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """As `forward`, over all networks. They disagree where the data is unlike the simulations."""
    by_scale, jointly = zip(*(forward(each, evidence) for each in networks), strict=True)
    return softmax(np.array(by_scale)).mean(axis=0), softmax(np.array(jointly)).mean(axis=0)


def softmax(logits: Any, xp: Any = np) -> Any:
    weights = xp.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def verdict(chances: np.ndarray, ceiling: float = np.inf) -> Verdict:
    """An estimate and its 95% interval, from the candidates' probabilities."""
    [median] = _quantiles(chances, [0.5])
    own_reading = chances * (np.abs(np.log(CANDIDATES / median)) < np.log(_RIVAL))
    low, high = _quantiles(
        own_reading if own_reading.sum() > _CLEAR_LEAD else chances, [_TAIL, 1 - _TAIL]
    )
    is_near = np.abs(CANDIDATES - median) <= max(1, (_NEAR - 1) * median)
    value = np.average(CANDIDATES[is_near], weights=chances[is_near])
    bounds = min(low, value) / _LEAST_ERROR, max(high, value) * _LEAST_ERROR
    value, low, high = np.minimum([value, *bounds], [ceiling, ceiling / _LEAST_ERROR, ceiling])
    return Verdict(float(value), (float(low), float(high)))


def _quantiles(chances: np.ndarray, shares: list[float]) -> np.ndarray:
    return CANDIDATES[np.searchsorted(np.cumsum(chances) / chances.sum(), shares)]


@functools.cache
def shipped_networks() -> list[Weights]:
    with (resources.files(__package__) / WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        stacked = {name: stored[name] for name in stored if name != "format_version"}
    return [dict(zip(stacked, each, strict=True)) for each in zip(*stacked.values(), strict=True)]
