"""Random shapes of known dimension: a base, perhaps stretched, bent or rounded."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import cdist

Base = Callable[[Generator, int, int], np.ndarray]  # Takes the number of points, and the dimension.
Bend = Callable[[Generator, np.ndarray, float], np.ndarray]  # Takes points, and a strength.

_MAX_VALUES = 300_000  # Points times dimensions, which bounds one simulation's time.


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
    number = round(log_uniform(rng, 2, 40))
    features = dimension + rng.integers(2 * dimension + 3)
    members = rng.integers(number, size=count)
    points = rng.normal(0, log_uniform(rng, 0.5, 6), (number, features))[members]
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


def texture(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Each feature reads a rough signal at a place that the points move, as a pixel does."""
    features = points.shape[1]
    width = round(log_uniform(rng, 30, 120)) + 4 * features
    frequencies = np.arange(1, 513)
    amplitudes = (1 + (frequencies / 8) ** 2) ** -rng.uniform(0.7, 2)
    signal = np.fft.irfft(amplitudes * np.exp(2j * np.pi * rng.random(512)), 8192)
    if rng.random() < 0.4:  # Strokes on a blank ground.
        signal = np.maximum(signal, np.quantile(signal, rng.uniform(0.3, 0.8)))
    moves = points @ rng.normal(0, 60 * strength / math.sqrt(features), (features, width))
    places = moves + rng.uniform(0, 8192, width)
    below = np.floor(places)
    cells = below.astype(int) & 8191
    return signal[cells] + (np.roll(signal, -1) - signal)[cells] * (places - below)


def bumps(rng: Generator, points: np.ndarray, strength: float) -> np.ndarray:
    """Each feature responds to one region."""
    features = points.shape[1]
    middles = rng.normal(0, 1.2, (round(log_uniform(rng, 40, 120)) + 4 * features, features))
    return np.exp(-cdist(points, middles, "sqeuclidean") * min(strength, 3) / (2 * features))


def low_rank(rng: Generator, count: int, dimension: int) -> tuple[np.ndarray, int]:
    """Products of random factors, of about that dimension: matrices, or tensors of rank one."""
    rank = int(rng.integers(1, 1 + min(4, math.isqrt(dimension // 2))))
    draw = gaussian if rng.random() < 0.7 else cube
    kind, total = rng.random(), max(2 * rank + 2, dimension // rank + rank)
    if kind < 0.2:
        factor = draw(rng, count, rank * (total - rank)).reshape(count, -1, rank)
        rows, columns = np.triu_indices(total - rank)
        symmetric = (factor @ factor.swapaxes(1, 2))[:, rows, columns]
        return symmetric, rank * (total - rank) - rank * (rank - 1) // 2
    if kind < 0.3:
        sides = 2 + rng.multinomial(max(0, min(dimension, 16) - 4), [1 / 3] * 3)
        tensors = np.einsum("na,nb,nc->nabc", *(draw(rng, count, side) for side in sides))
        return tensors.reshape(count, -1), int(sides.sum()) - 2
    height = int(rng.integers(rank + 1, total // 2 + 1))
    left = draw(rng, count, height * rank).reshape(count, height, rank)
    right = draw(rng, count, (total - height) * rank).reshape(count, rank, -1)
    return (left @ right).reshape(count, -1), rank * (total - rank)


BASES: tuple[Base, ...] = (cube, cube, cube, gaussian, gaussian, sphere, ball, simplex)
BASES += (skewed, skewed, haloed, spheres, spheres, clusters)
BENDS: tuple[Bend, ...] = (ripple, multiply, coil, coil, network)
PICTURES: tuple[Bend, ...] = (texture, texture, bumps)


class Shape(NamedTuple):
    points: np.ndarray  # In random order.
    dimension: float
    stretch: float = 1.0  # Its longest side over its shortest, before any bend.


def random_shape(rng: Generator, count: int, *, for_noise: bool, fading: bool) -> Shape:
    """At most `count` points. Noise would close the gaps in a tightly wound or a discrete shape."""
    if not for_noise and rng.random() < 0.02:
        return Shape(*_fractal(rng, count))
    highest = rng.choice((36, 200, 1000), p=(0.94, 0.06, 0) if for_noise else (0.6, 0.25, 0.15))
    dimension = math.floor(log_uniform(rng, 5 if fading else 1, highest + 1))
    if 3 <= dimension <= 48 and rng.random() < 0.07:
        return Shape(*low_rank(rng, min(count, 3 * _MAX_VALUES // dimension**2 + 1500), dimension))
    is_picture = dimension <= 30 and rng.random() < 0.17
    count = min(count, 5000 if is_picture else max(1500, _MAX_VALUES // dimension))
    points = BASES[rng.integers(6 if is_picture else len(BASES))](rng, count, dimension)
    if not for_noise and rng.random() < 0.05:
        on_grid = cube(rng, count, dimension) if rng.random() < 0.5 else points
        return Shape(*_rounded(rng, on_grid, dimension))
    sides = (_fading_sides if fading else _sides)(rng, points.shape[1], 6 if is_picture else 30)
    points = points * sides
    # A denser sample can follow tighter bends.
    tightest = min(2 + count ** (1 / dimension) / 8, 4 if for_noise else 25)
    if is_picture:
        bend = PICTURES[rng.integers(len(PICTURES))]
        points = bend(rng, _standardised(points), log_uniform(rng, 0.4, min(tightest, 4)))
    num_bends = 0 if is_picture else rng.choice(3, p=(0.42, 0.48, 0.1))
    for _ in range(num_bends if dimension <= 12 else min(num_bends, int(dimension <= 200))):
        strength = log_uniform(rng, 0.4, tightest ** (1 / num_bends))
        points = BENDS[rng.integers(len(BENDS))](rng, _standardised(points), strength)
    return Shape(points, dimension, sides.max() / sides.min())


def gapless(rng: Generator, count: int) -> Shape:
    """Like photos or activations, it has ever fainter directions, and so no one dimension."""
    features = round(log_uniform(rng, 48, 600))
    count, ranks = min(count, max(500, 2 * _MAX_VALUES // features)), np.arange(1.0, features + 1)
    sides = (ranks + rng.choice([0, 0, 1, 4])) ** -rng.uniform(0.35, 1.0)
    sides *= rng.lognormal(0, 0.2, features) * np.exp(-ranks / features * rng.uniform(0, 2))
    sides[: rng.integers(4)] *= log_uniform(rng, 1, 2)
    points = gaussian(rng, count, features) * sides
    points[:, rng.integers(4) :] *= rng.lognormal(0, rng.uniform(0, 0.5), (count, 1))
    if rng.random() < 0.5:  # Classes, each with its own order of the directions.
        members = rng.integers(rng.integers(2, 20), size=count)
        apart, blur = log_uniform(rng, 0.3, 2), rng.uniform(0, 1.5)
        for rows in (members == each for each in range(members.max() + 1)):
            order = np.argsort(ranks * rng.lognormal(0, blur, features))
            points[rows] = points[rows][:, order] + apart * sides * rng.standard_normal(features)
    if rng.random() < 0.4:
        mixed = _standardised(points @ rng.standard_normal((features, features)))
        points = np.maximum(mixed - rng.uniform(-0.5, 1, features), 0)
    return Shape(points, math.nan)


def _sides(rng: Generator, features: int, most: float) -> np.ndarray:
    """Equal, at random, in two sizes, or falling as a power of their rank."""
    kind, ratio = rng.random(), log_uniform(rng, 1, most)
    if kind < 0.55:
        return np.ones(features)
    if kind < 0.8:
        return ratio ** rng.random(features)
    if kind < 0.9:
        return np.where(np.arange(features) < round(log_uniform(rng, 1, features)), ratio, 1)
    return ratio ** -(np.log(np.arange(1, features + 1)) / math.log(features + 1))


def _fading_sides(rng: Generator, features: int, most: float) -> np.ndarray:
    """As in real data, a few directions stand out, and the many others are no noise."""
    power = min(rng.uniform(0.3, 1.2), math.log(2 * most) / math.log(features))
    return (np.arange(1, features + 1) + rng.uniform(-0.2, 1.5)) ** -power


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
