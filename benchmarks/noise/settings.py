"""Noisy data of known dimension. No family of shape is in both development and confirmation."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.noise import shapes

Noise = Callable[[Generator, tuple[int, int]], np.ndarray]


def even(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape)


def by_feature(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """The noisiest feature has ten times the deviation of the quietest."""
    return even(rng, shape) * 10 ** rng.random(shape[1])


def by_point(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return even(rng, shape) * rng.lognormal(0, 0.5, (shape[0], 1))


def correlated(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Adjacent features have a correlation of 0.8."""
    return lfilter([1], [1, -0.8], even(rng, shape), axis=1)


def spikes(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """One value in twenty is hit."""
    return even(rng, shape) * (rng.random(shape) < 0.05)


class Setting(NamedTuple):
    family: Callable[[Generator, int, int], np.ndarray]
    dimension: int
    points: int
    features: int
    noise: Noise
    level: float  # The noise's length over the shape's spread, both as root mean squares.
    copies: int = 1  # So many points share one place on the shape, and differ by the noise alone.

    @property
    def name(self) -> str:
        return "-".join(str(getattr(field, "__name__", field)) for field in self)

    def draw(self) -> np.ndarray:
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        clean = self.family(rng, self.points // self.copies, self.dimension)
        if clean.shape[1] != self.features:
            clean = clean @ np.linalg.qr(rng.normal(size=(self.features, clean.shape[1])))[0].T
        clean = rng.permutation(np.repeat(clean, self.copies, axis=0))
        noise = self.noise(rng, clean.shape)
        scale = self.level * np.sqrt(clean.var(axis=0).sum() / noise.var(axis=0).sum())
        return (clean + scale * noise).astype(np.float32)


DEVELOPMENT = (
    Setting(shapes.cube, 2, 2500, 20, even, 0.22),
    Setting(shapes.cube, 2, 2500, 100, even, 0.12),
    Setting(shapes.cube, 10, 2500, 200, even, 0.46),
    Setting(shapes.cube, 30, 1000, 500, by_feature, 0.5),
    Setting(shapes.cube, 5, 5000, 50, even, 0.02, copies=50),
    Setting(shapes.cube, 15, 2000, 100, correlated, 0.3),
    Setting(shapes.thin_box, 3, 2000, 50, even, 0.03),
    Setting(shapes.thin_box, 6, 1000, 300, by_point, 0.05),
    Setting(shapes.sphere, 1, 500, 3000, even, 0.6),
    Setting(shapes.sphere, 5, 2500, 100, even, 0.2),
    Setting(shapes.sphere, 12, 3000, 60, by_point, 0.3),
    Setting(shapes.sphere, 3, 2000, 40, even, 0.01, copies=2),
    Setting(shapes.swiss_roll, 2, 2500, 30, even, 0.1),
    Setting(shapes.swiss_roll, 2, 20000, 20, correlated, 0.1),
    Setting(shapes.swiss_roll, 4, 4000, 200, spikes, 0.2),
    Setting(shapes.torus, 3, 2500, 50, even, 0.2),
    Setting(shapes.torus, 8, 5000, 100, by_feature, 0.3),
    Setting(shapes.torus, 2, 3000, 300, correlated, 0.1, copies=10),
    Setting(shapes.tanh_layer, 8, 2500, 128, even, 0.16),
    Setting(shapes.tanh_layer, 20, 5000, 128, correlated, 0.2),
    Setting(shapes.tanh_layer, 4, 500, 128, by_point, 0.4),
    Setting(shapes.blobs, 4, 1500, 80, even, 0.1),
    Setting(shapes.blobs, 12, 3000, 400, by_feature, 0.1),
    Setting(shapes.rank_two, 20, 2500, 100, even, 0.1),
    Setting(shapes.rank_two, 8, 4000, 30, even, 0.05, copies=4),
    Setting(shapes.spot, 2, 2500, 256, even, 0.12),
    Setting(shapes.spot, 4, 1000, 256, correlated, 0.2),
    Setting(shapes.digit, 1, 500, 784, by_point, 0.3),
    Setting(shapes.digit, 3, 2500, 784, even, 0.1),
    Setting(shapes.digit, 3, 3000, 784, even, 0.4),
    Setting(shapes.digit, 5, 5000, 784, spikes, 0.2),
    Setting(shapes.digit, 2, 4000, 784, even, 0.05, copies=20),
)

CONFIRMATION = (
    Setting(shapes.cross_polytope, 3, 500, 3000, even, 0.7),
    Setting(shapes.cross_polytope, 8, 2000, 60, correlated, 0.25),
    Setting(shapes.cross_polytope, 18, 3000, 150, by_point, 0.4),
    Setting(shapes.cross_polytope, 30, 2000, 600, even, 0.5),
    Setting(shapes.cross_polytope, 6, 4000, 40, even, 0.03, copies=25),
    Setting(shapes.knot, 1, 1000, 20, even, 0.1),
    Setting(shapes.knot, 1, 3000, 400, correlated, 0.25),
    Setting(shapes.knot, 1, 2000, 100, by_feature, 0.02, copies=5),
    Setting(shapes.moebius_strip, 2, 20000, 20, even, 0.08),
    Setting(shapes.moebius_strip, 2, 1500, 200, by_feature, 0.2),
    Setting(shapes.moebius_strip, 2, 600, 50, spikes, 0.08),
    Setting(shapes.klein_bottle, 2, 2500, 100, even, 0.3),
    Setting(shapes.klein_bottle, 2, 2000, 1000, by_point, 0.2),
    Setting(shapes.klein_bottle, 2, 10000, 30, even, 0.02, copies=50),
    Setting(shapes.long_cylinder, 2, 2000, 60, even, 0.05),
    Setting(shapes.long_cylinder, 5, 3000, 150, correlated, 0.05),
    Setting(shapes.long_cylinder, 10, 1000, 300, by_feature, 0.06),
    Setting(shapes.frames, 3, 2000, 40, by_feature, 0.2),
    Setting(shapes.frames, 9, 4000, 100, even, 0.3),
    Setting(shapes.frames, 24, 3000, 250, correlated, 0.2),
    Setting(shapes.frames, 6, 3000, 50, even, 0.05, copies=2),
    Setting(shapes.arm, 3, 800, 30, by_point, 0.05),
    Setting(shapes.arm, 7, 3000, 200, even, 0.06),
    Setting(shapes.arm, 4, 3000, 80, correlated, 0.02, copies=10),
    Setting(shapes.chords, 2, 1000, 200, correlated, 0.2),
    Setting(shapes.chords, 6, 3000, 200, even, 0.35),
    Setting(shapes.chords, 14, 4000, 200, spikes, 0.2),
    Setting(shapes.bowls, 2, 1200, 40, even, 0.05),
    Setting(shapes.bowls, 7, 3000, 120, by_point, 0.1),
    Setting(shapes.bowls, 16, 2500, 500, by_feature, 0.15),
    Setting(shapes.photo, 1, 500, 1024, even, 0.4),
    Setting(shapes.photo, 2, 1500, 1024, correlated, 0.2),
    Setting(shapes.photo, 3, 2500, 1024, even, 0.15),
    Setting(shapes.photo, 4, 3000, 1024, by_point, 0.2),
    Setting(shapes.photo, 6, 3000, 1024, even, 0.1),
    Setting(shapes.photo, 3, 3000, 1024, spikes, 0.05, copies=3),
)

SPLITS = {"development": DEVELOPMENT, "confirmation": CONFIRMATION}
