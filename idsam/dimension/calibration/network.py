"""A few small networks that map a summary to a correction, and say how sure they are.

`python -m experiments.calibration.fit` makes their weights.
"""

import functools
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

WEIGHTS_FILE = "weights.npz"
WEIGHTS_VERSION = 1


class Networks(NamedTuple):
    """Two hidden layers. Every array's first axis runs over the networks."""

    first: Any
    first_bias: Any
    second: Any
    second_bias: Any
    last: Any
    last_bias: Any


class Calibration(NamedTuple):
    networks: Networks
    mean: np.ndarray  # Of each statistic in the simulations, as are the next three.
    std: np.ndarray
    low: np.ndarray
    high: np.ndarray
    widening: np.ndarray  # Makes 95% intervals hold 95% of simulations that were not fitted.


def forward(networks: Networks, inputs: Any) -> tuple[Any, Any]:
    """Each network's logarithms of the factor and of its error, for NumPy or JAX arrays."""
    hidden = _rectify(inputs @ networks.first + networks.first_bias)
    hidden = _rectify(hidden @ networks.second + networks.second_bias)
    outputs = hidden @ networks.last + networks.last_bias
    return outputs[..., 0], outputs[..., 1]


def standardised(calibration: Calibration, statistics: np.ndarray) -> np.ndarray:
    """Beyond anything that was simulated, the correction stays as it is at the edge."""
    known = np.clip(statistics, calibration.low, calibration.high)
    return (known - calibration.mean) / calibration.std


def predict(calibration: Calibration, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logarithm of the true dimension over `Summary.by_angles`, and its standard error."""
    inputs = standardised(calibration, np.atleast_2d(statistics))
    log_factors, log_errors = forward(calibration.networks, inputs)
    # The networks disagree where the data is unlike the simulations.
    variance = np.exp(2 * log_errors).mean(axis=0) + log_factors.var(axis=0)
    errors = calibration.widening * np.sqrt(variance)
    shape = statistics.shape[:-1]
    return log_factors.mean(axis=0).reshape(shape), errors.reshape(shape)


@functools.cache
def shipped_calibration() -> Calibration:
    with (resources.files(__package__) / WEIGHTS_FILE).open("rb") as file, np.load(file) as stored:
        networks = Networks(*(stored[name] for name in Networks._fields))
        return Calibration(networks, *(stored[name] for name in Calibration._fields[1:]))


def _rectify(values: Any) -> Any:
    """A smooth form of max(values, 0)."""
    return (values + (values**2 + 1) ** 0.5) / 2
