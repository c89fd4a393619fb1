"""Random noise for a random shape. It stays below the shape's narrowest spread."""

import functools
import math

import numpy as np
from numpy.random import Generator

from experiments.calibration.shapes import log_uniform

_MAX_VALUES = 800_000  # Points times features, which bounds one simulation's time.


def in_more_features(rng: Generator, points: np.ndarray, few_more: bool) -> np.ndarray:
    count, features = points.shape
    wanted = log_uniform(rng, 15, 3000 if rng.random() < 0.25 else 300)
    if few_more:
        wanted = features + log_uniform(rng, 1, 40) - 1
    width = int(min(wanted, max(20, _MAX_VALUES // count)))
    if width <= features:
        return points
    if rng.random() < 0.25 or width * features**2 > 5e6:
        return np.pad(points, [(0, 0), (0, width - features)])
    return points @ _axes(rng, width, features)


def noise_for(
    rng: Generator, points: np.ndarray, narrowest: float, level: float, rank: int
) -> np.ndarray:
    """Noise in `rank` directions.

    `level` is its length over the shape's spread, unless that would hide the shape.
    """
    count, features = points.shape
    noise = _values(rng, points[:, :rank]) * np.sqrt(_spectrum(rng, rank))
    if rng.random() < 0.22:
        noise *= rng.lognormal(0, rng.uniform(0.1, 0.8), (count, 1))
    squares = np.einsum("nd,nd->d", noise, noise) / count + 1e-30
    by_level = level * math.sqrt(total_variance(points) / squares.sum())
    # So few points make the noise's widest direction look wider still.
    widest = math.sqrt(squares.max()) + math.sqrt(squares.sum() / count)
    noise *= min(by_level, rng.uniform(0.2, 0.75) * narrowest / widest)
    return noise if rank == features else noise @ _axes(rng, features, rank)


def total_variance(points: np.ndarray) -> float:
    return float(points[:: 1 + len(points) // 256].var(axis=0).sum())


def _axes(rng: Generator, features: int, count: int) -> np.ndarray:
    return np.linalg.qr(rng.standard_normal((features, count)))[0].T


def _spectrum(rng: Generator, features: int) -> np.ndarray:
    """The variances along the noise's principal axes. Turned, that is all that correlation does."""
    kind, ranks = rng.random(), np.arange(features)
    if kind < 0.45:
        return np.ones(features)
    if kind < 0.62:
        variances = log_uniform(rng, 3, 400) ** rng.random(features)
    elif kind < 0.8:  # Each feature follows the one before.
        link = rng.uniform(0.3, 0.95)
        variances = 1 / (1 + link**2 - 2 * link * np.cos(np.pi * ranks / features))
    elif kind < 0.88:
        variances = (1.0 + ranks) ** -rng.uniform(0.3, 1.2)
    elif kind < 0.95:  # Blurred.
        variances = np.exp(-((ranks / log_uniform(rng, 10, max(11, features))) ** 2)) + 1e-4
    else:  # A few shared factors.
        variances = 1 + (ranks < rng.integers(2, 20)) * log_uniform(rng, 2, 20)
    return rng.permutation(variances)


def _values(rng: Generator, points: np.ndarray) -> np.ndarray:
    start = rng.integers(len(_normal_values()) - points.size)
    values, kind = _normal_values()[start : start + points.size].reshape(points.shape), rng.random()
    if kind < 0.08:  # Only some values are hit.
        share = log_uniform(rng, min(0.3, 1 / points.shape[1]), 0.5)
        return values * (rng.random(points.shape, np.float32) < share)
    if kind < 0.14:
        return values * np.abs(values)
    if kind < 0.2:  # It grows with the signal, as a count's does.
        return values * np.sqrt(np.abs(points) + 0.05 * points[:256].std() + 1e-30)
    if kind < 0.24:  # As from rounding.
        return rng.random(points.shape, np.float32) - 0.5
    return values


@functools.cache
def _normal_values() -> np.ndarray:
    """Drawing them anew would take much of a simulation's time."""
    return np.random.default_rng(0).standard_normal(2**24, np.float32)
