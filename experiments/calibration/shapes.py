"""Random shapes of known dimension: a base, perhaps stretched, bent, blurred or rounded."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

Base = Callable[[Generator, int, int], np.ndarray]  # Takes the number of points, and the dimension.
Bend = Callable[[Generator, np.ndarray, float], np.ndarray]  # Takes points, and a strength.

MAX_DIMENSION = 200
_MAX_VALUES = 1_500_000  # Points times dimensions, which bounds one simulation's time.


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def cube(rng: Generator, count: int, dimension: int) -> np.ndarray:
    return rng.random((count, dimension))


def gaussian(rng: Generator, count: int, dimension: int) -> np.ndarray:
    return rng.standard_normal((count, dimension))


def sphere(rng: Generator, count: int, dimension: int) -> np.ndarray:
    points = gaussian(rng, count, dimension + 1)
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def ball(rng: Generator, count: int, dimension: int) -> np.ndarray:
    return sphere(rng, count, dimension + 1)[:, :dimension]


def simplex(rng: Generator, count: int, dimension: int) -> np.ndarray:
    return rng.dirichlet(np.full(dimension + 1, log_uniform(rng, 0.7, 5)), count)


def skewed(rng: Generator, count: int, dimension: int) -> np.ndarray:
    """Independent coordinates that are lopsided, piled at their ends, or long-tailed."""
    shape, kind = (count, dimension), rng.integers(4)
    if kind == 0:
        return rng.beta(log_uniform(rng, 0.4, 6), log_uniform(rng, 0.4, 6), shape)
    if kind == 1:
        return rng.gamma(log_uniform(rng, 0.7, 5), size=shape)
    if kind == 2:
        return rng.lognormal(0, rng.uniform(0.2, 1), shape)
    return rng.standard_t(log_uniform(rng, 2, 10), shape)


def haloed(rng: Generator, count: int, dimension: int) -> np.ndarray:
    """A dense core in a thin halo: each point has a scale of its own."""
    core = (gaussian, skewed)[rng.integers(2)](rng, count, dimension)
    return core * rng.lognormal(0, log_uniform(rng, 0.1, 1.2), (count, 1))


def spheres(rng: Generator, count: int, dimension: int) -> np.ndarray:
    """A product of spheres, from a torus to just two."""
    factors = np.array_split(np.arange(dimension), round(log_uniform(rng, 1, dimension)))
    return np.hstack([sphere(rng, count, len(factor)) for factor in factors])


def clusters(rng: Generator, count: int, dimension: int) -> np.ndarray:
    """Blobs of differing size, each along axes of its own."""
    number, features = rng.integers(2, 11), dimension + rng.integers(dimension + 3)
    members = rng.integers(number, size=count)
    points = rng.normal(0, log_uniform(rng, 0.5, 4), (number, features))[members]
    for cluster in range(number):
        rows = np.flatnonzero(members == cluster)
        blob = gaussian(rng, len(rows), dimension) * rng.lognormal(0, 0.3)
        points[np.ix_(rows, rng.permutation(features)[:dimension])] += blob
    return points


def ripple(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Adds waves that run in random directions."""
    phases = _mixtures(rng, points) * strength
    waves = np.sin(phases + rng.uniform(0, 2 * np.pi, phases.shape[1]))
    return _beside(points, waves, log_uniform(rng, 0.2, 3))


def multiply(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Adds squares, or products of two mixtures."""
    first = _mixtures(rng, points) + rng.uniform(0, 1)
    second = first if rng.random() < 0.5 else rng.permutation(first, axis=1)
    return _beside(points, first * second, min(strength, 3) * log_uniform(rng, 0.4, 2))


def coil(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Winds some coordinates around circles, whose radii may follow other coordinates."""
    count = rng.integers(1, points.shape[1] + 1)
    angles = rng.permutation(points, axis=1)[:, :count] * strength
    radii = 1 + rng.uniform(0, 1) * np.tanh(rng.permutation(points, axis=1)[:, :count])
    circles = np.hstack([radii * np.cos(angles), radii * np.sin(angles)])
    return _beside(points, circles, log_uniform(rng, 0.5, 6))


def network(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Passes the points through a wide random layer, as a generative model would."""
    features = points.shape[1]
    width = round(features * rng.uniform(3, 5)) + 8
    weights = rng.normal(0, min(strength, 3) / math.sqrt(features), (features, width))
    inputs = points @ weights + rng.normal(0, 0.5, width)
    return np.tanh(inputs) if rng.random() < 0.5 else np.maximum(inputs, 0)


BASES: tuple[Base, ...] = (cube, cube, gaussian, sphere, ball, simplex)
BASES += (skewed, skewed, haloed, spheres, clusters)
BENDS: tuple[Bend, ...] = (ripple, multiply, coil, network)


def random_shape(rng: Generator) -> tuple[np.ndarray, float]:
    """Points in random order, and their true dimension."""
    is_large = rng.random() < 0.1
    count = round(log_uniform(rng, 6000, 100_000) if is_large else log_uniform(rng, 30, 6000))
    if rng.random() < 0.02:
        return _fractal(rng, count)
    highest = MAX_DIMENSION if rng.random() < 0.5 else 30
    dimension = math.floor(log_uniform(rng, 1, highest + 1))
    count = min(count, _MAX_VALUES // dimension)
    points = BASES[rng.integers(len(BASES))](rng, count, dimension)
    if rng.random() < 0.05:
        return _rounded(
            rng, cube(rng, count, dimension) if rng.random() < 0.5 else points, dimension
        )
    if rng.random() < 0.35:
        points = points * log_uniform(rng, 1, 6) ** rng.random(points.shape[1])
    # A denser sample can follow tighter bends.
    tightest = min(2 + count ** (1 / dimension) / 8, 25)
    num_bends = rng.choice(3, p=(0.4, 0.48, 0.12))
    for _ in range(num_bends if dimension <= 30 else min(num_bends, 1)):
        strength = log_uniform(rng, 0.4, tightest ** (1 / num_bends))
        points = BENDS[rng.integers(len(BENDS))](rng, _standardised(points), strength)
    if rng.random() < 0.15:
        points = _blurred(rng, points)
    return points, dimension


def _standardised(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred / centred.std()


def _mixtures(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Combinations of one, two or all of the coordinates."""
    features = points.shape[1]
    count = math.ceil(features * log_uniform(rng, 0.3, 3))
    weights = rng.standard_normal((features, count))
    used = (1, 2, features)[rng.integers(3)]
    weights *= rng.random(weights.shape).argsort(axis=0) < used
    return points @ (weights / np.linalg.norm(weights, axis=0))


def _beside(points: np.ndarray, added: np.ndarray, ratio: float) -> np.ndarray:
    """The points with more features, whose spread is `ratio` times their own."""
    scale = ratio * math.sqrt(points.var(axis=0).sum() / added.var(axis=0).sum())
    return np.hstack([points, scale * added])


def _blurred(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Noise in every direction, well below the size of a neighbourhood."""
    radius = np.median(np.sort(cdist(points[:16], points), axis=1)[:, 20])
    points = np.pad(points, [(0, 0), (0, int(rng.integers(20)))])
    scale = radius * log_uniform(rng, 0.01, 0.25) / math.sqrt(points.shape[1])
    return points + rng.normal(0, scale, points.shape)


def _rounded(rng: Generator, points: np.ndarray, dimension: int) -> tuple[np.ndarray, float]:
    """The distinct rows of the points on a coarse scale, as ratings or counts are."""
    if points.shape[1] > dimension:  # Rounding would thicken the shape.
        points = gaussian(rng, len(points), dimension)
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    steps = round(log_uniform(rng, 1, 20) * 60 ** (1 / dimension))
    levels = np.unique(np.rint((points - low) / (high - low) * steps), axis=0)
    spacing = rng.lognormal(0, rng.choice([0, 0.02, 0.2]), dimension)
    return rng.permutation(levels) * spacing, dimension


def _fractal(rng: Generator, count: int) -> tuple[np.ndarray, float]:
    """A cube cut into cells, of which some are kept and cut likewise, and so on."""
    features, cuts = int(rng.integers(2, 5)), int(rng.integers(2, 4))
    cells = np.indices([cuts] * features).reshape(features, -1).T
    kept = rng.permutation(cells)[: rng.integers(cuts + 1, len(cells))]
    points = np.zeros((count, features))
    for _ in range(24):
        points = (points + rng.choice(kept, count)) / cuts
    return points, math.log(len(kept), cuts)
