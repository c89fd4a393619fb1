"""Forty families that were written after `calibrated` was frozen. Half are meant to deceive it.

python -m benchmarks.unseen

They must never be used to choose anything. A new design needs new ones.
"""

import numpy as np
from numpy.random import Generator
from scipy.integrate import odeint
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from benchmarks.traps import Case, report

N = 1500
TIME = np.linspace(0, 1, 80)


def uniform(rng: Generator, *ranges: tuple[float, float]) -> np.ndarray:
    """For each range, a column of N values."""
    return np.array([rng.uniform(*each, (N, 1)) for each in ranges])


def unit(x: np.ndarray) -> np.ndarray:
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def embedded(rng: Generator, x: np.ndarray, features: int, noise: float = 0.0) -> np.ndarray:
    """`noise` is its length over the shape's spread."""
    x = x @ np.linalg.qr(rng.normal(size=(features, x.shape[1])))[0].T
    return x + rng.normal(0, noise * np.sqrt(x.var(axis=0).mean()), x.shape)


def damped_oscillations(rng: Generator) -> np.ndarray:
    size, decay, pitch = uniform(rng, (1, 2), (1, 4), (10, 16))
    return size * np.exp(-decay * TIME) * np.cos(pitch * TIME)


def spectral_lines(rng: Generator) -> np.ndarray:
    heights, places = rng.uniform(1, 2, (2, N, 3, 1))
    lines = heights / (1 + ((TIME - 0.3 * np.arange(3)[:, None] - 0.1 * places) / 0.06) ** 2)
    return lines.sum(axis=1) + rng.normal(0, 0.01, (N, 80))


def growth_curves(rng: Generator) -> np.ndarray:
    top, rate, middle, floor = uniform(rng, (1, 2), (5, 20), (0.3, 0.7), (0, 0.5))
    return floor + top / (1 + np.exp(rate * (middle - TIME)))


def rigid_body(rng: Generator) -> np.ndarray:
    turned = rng.normal(size=(10, 3)) @ Rotation.from_quat(rng.normal(size=(N, 4))).as_matrix()
    return turned + rng.uniform(-2, 2, (N, 1, 3))


def projectors(rng: Generator) -> np.ndarray:
    axes = np.linalg.qr(rng.normal(size=(N, 5, 2)))[0]
    return axes @ axes.swapaxes(1, 2)


def distances_between_atoms(rng: Generator) -> np.ndarray:
    atoms = 2 * rng.normal(size=(6, 2)) + 0.3 * rng.normal(size=(N, 6, 2))
    return np.linalg.norm(atoms[:, :, None] - atoms[:, None], axis=-1)


def beacons(rng: Generator) -> np.ndarray:
    ranges = np.linalg.norm(rng.random((N, 1, 3)) - rng.uniform(-0.5, 1.5, (40, 3)), axis=-1)
    return ranges + rng.normal(0, 0.01, ranges.shape)


def helicoid(rng: Generator) -> np.ndarray:
    radius, angle = uniform(rng, (-3, 3), (0, 9))
    return np.hstack([radius * np.cos(angle), radius * np.sin(angle), angle])


def hyperboloid(rng: Generator) -> np.ndarray:
    flat = rng.normal(size=(N, 7))
    return np.column_stack([flat, np.sqrt(1 + np.square(flat).sum(axis=1))])


def ellipses(rng: Generator) -> np.ndarray:
    x, y, wide, high = uniform(rng, (6, 9), (6, 9), (2, 5), (2, 5))
    rows, columns = np.indices((16, 16)).reshape(2, -1)
    return np.tanh(4 - 4 * np.hypot((columns - x) / wide, (rows - y) / high))


def gratings(rng: Generator) -> np.ndarray:
    angle, phase = uniform(rng, (0, np.pi), (0, 2 * np.pi))
    rows, columns = np.indices((12, 12)).reshape(2, -1) - 5.5
    return np.cos(0.6 * (rows * np.cos(angle) + columns * np.sin(angle)) + phase)


def correlation_matrices(rng: Generator) -> np.ndarray:
    vectors = unit(rng.normal(size=(N, 5, 8)))
    return vectors @ vectors.swapaxes(1, 2)


def polynomial_coefficients(rng: Generator) -> np.ndarray:
    return np.array([np.poly(np.tile(roots, 2)) for roots in rng.uniform(-1, 1, (N, 3))])


def deep_relu(rng: Generator) -> np.ndarray:
    x = rng.normal(size=(N, 10))
    for _ in range(3):
        x = np.maximum(x @ rng.normal(size=(x.shape[1], 150)), 0)
    return x


def black_bodies(rng: Generator) -> np.ndarray:
    heat, size = uniform(rng, (1, 2), (1, 3))
    pitches = 0.3 + 12 * TIME
    return size * pitches**3 / np.expm1(pitches / heat) * rng.lognormal(0, 0.01, (N, 80))


def lorenz(rng: Generator) -> np.ndarray:
    def flow(state: np.ndarray, _: float) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 * z / 3]

    return odeint(flow, rng.normal(size=3), np.arange(3100) * 0.1)[100:]


def henon(rng: Generator) -> np.ndarray:
    values = [0.1 * rng.random(), 0.0]
    for _ in range(N + 100):
        values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
    return np.lib.stride_tricks.sliding_window_view(values[100:], 3)


def two_tones(rng: Generator) -> np.ndarray:
    steps = np.arange(N + 20)
    signal = np.sin(0.31 * steps) + 0.7 * np.sin(0.31 * 5**0.5 * steps + rng.random())
    return np.lib.stride_tricks.sliding_window_view(signal, 20)


def with_outliers(rng: Generator) -> np.ndarray:
    x = embedded(rng, rng.random((N, 4)), 30)
    return x + rng.normal(0, 5, x.shape) * (rng.random((N, 1)) < 0.02)


def in_clutter(rng: Generator) -> np.ndarray:
    ring = embedded(rng, unit(rng.normal(size=(1000, 2))), 6)
    return np.concatenate([ring, rng.uniform(-1, 1, (500, 6))])


def one_hot_beside_numbers(rng: Generator) -> np.ndarray:
    return np.hstack([rng.normal(size=(N, 4)), 5 * np.eye(12)[rng.integers(12, size=N)]])


def dumbbell(rng: Generator) -> np.ndarray:
    balls = rng.normal(size=(1300, 5)) + np.outer(rng.choice([-10, 10], 1300), np.eye(5)[0])
    return np.concatenate([balls, np.outer(rng.uniform(-9, 9, 200), np.eye(5)[0])])


def sparse_codes(rng: Generator) -> np.ndarray:
    codes = rng.uniform(1, 3, (N, 6)) * (rng.random((N, 6)).argsort(axis=1) < 3)
    return codes @ rng.normal(size=(6, 40))


def tight_spiral(rng: Generator) -> np.ndarray:
    angle = 60 * np.sqrt(rng.random((N, 1)))
    return np.hstack([angle * np.cos(angle), angle * np.sin(angle)])


def nested_spheres(rng: Generator) -> np.ndarray:
    return unit(rng.normal(size=(N, 4))) * rng.choice([1, 2, 4], (N, 1))


def funnel(rng: Generator) -> np.ndarray:
    neck = rng.normal(0, 3, (N, 1))
    return np.hstack([neck, rng.normal(size=(N, 6)) * np.exp(neck / 2)])


def with_batch_effects(rng: Generator) -> np.ndarray:
    x = embedded(rng, rng.normal(size=(N, 8)), 200, 0.3)
    return x + rng.normal(0, 1, (6, 200))[rng.integers(6, size=N)]


def with_dropouts(rng: Generator) -> np.ndarray:
    x = rng.random((N, 5)) @ rng.random((5, 150))
    return x * (rng.random(x.shape) > 0.03)


def questionnaire(rng: Generator) -> np.ndarray:
    scores = rng.normal(size=(N, 3)) @ rng.normal(0, 0.7, (3, 45)) + rng.normal(0, 0.5, (N, 45))
    return np.rint(scores).clip(-2, 2)


def with_smooth_noise(rng: Generator) -> np.ndarray:
    noise = gaussian_filter1d(rng.normal(size=(N, 200)), 3)
    return embedded(rng, rng.random((N, 3)), 200) + 0.02 * noise


def resampled(rng: Generator) -> np.ndarray:
    x = rng.normal(size=(500, 6))[rng.integers(500, size=N)]
    return embedded(rng, x + rng.normal(0, 1e-4, x.shape), 20)


def sheared(rng: Generator) -> np.ndarray:
    return rng.normal(size=(N, 1)) + 0.15 * rng.normal(size=(N, 12))


PLAIN = {
    "Damped oscillations": Case((3,), damped_oscillations),
    "Three spectral lines, with noise": Case((6,), spectral_lines),
    "Growth curves": Case((4,), growth_curves),
    "A rigid body's markers": Case((6,), lambda rng: rigid_body(rng).reshape(N, -1)),
    "Projectors onto planes": Case((6,), projectors),
    "Distances between six atoms in a plane": Case((9,), distances_between_atoms),
    "Noisy ranges to 40 beacons": Case((3,), beacons),
    "A helicoid": Case((2,), helicoid),
    "A hyperboloid": Case((7,), hyperboloid),
    "Pictures of ellipses": Case((4,), ellipses),
    "Gratings": Case((2,), gratings),
    "Correlation matrices": Case((10,), correlation_matrices),
    "Polynomials with double roots": Case((3,), polynomial_coefficients),
    "Three layers of ReLUs": Case((10,), deep_relu),
    "Noisy spectra of black bodies": Case((2,), black_bodies),
    "A softmax of five factors": Case(
        (5,), lambda r: softmax(r.normal(size=(N, 5)) @ r.normal(0, 0.4, (5, 60)), 1)
    ),
    "Sorted values": Case((8,), lambda rng: np.sort(rng.random((N, 8)))),
    "Noisy Laplace factors": Case((16,), lambda r: embedded(r, r.laplace(size=(N, 16)), 300, 0.2)),
    "Directions in one orthant": Case((24,), lambda r: embedded(r, unit(r.random((N, 25))), 64)),
    "Windows of two tones": Case((2,), two_tones),
}
DECEPTIVE = {
    "The Lorenz attractor": Case((2.06,), lorenz),
    "The Hénon map": Case((1.22,), henon),
    "2% far outliers": Case((4,), with_outliers),
    "A ring in clutter": Case((1, 6), in_clutter),
    "Numbers beside a one-hot code": Case((4,), one_hot_beside_numbers),
    "A dumbbell": Case((5, 1), dumbbell),
    "Three atoms of six": Case((3,), sparse_codes),
    "A tight spiral": Case((1,), tight_spiral),
    "Nested spheres": Case((3,), nested_spheres),
    "Neal's funnel": Case((7,), funnel),
    "Batch effects": Case((8,), with_batch_effects),
    "3% of the values dropped to zero": Case((5,), with_dropouts),
    "A questionnaire of three traits": Case((3,), questionnaire),
    "Smooth noise": Case((3,), with_smooth_noise),
    "A jittered bootstrap": Case((6,), resampled),
    "Twelve features that correlate at 0.98": Case((12,), sheared),
    "Columns in units from 1 to 1,000": Case(
        (7,), lambda r: r.random((N, 7)) * np.geomspace(1, 1e3, 7)
    ),
    "Log-normal values over six decades": Case((6,), lambda rng: rng.lognormal(0, 2.5, (N, 6))),
    "40 points in 500 features": Case(
        (5,), lambda r: embedded(r, r.normal(size=(40, 5)), 500, 0.2)
    ),
    "Values clipped at a limit": Case((10,), lambda rng: rng.normal(size=(N, 10)).clip(-1.5, 1.5)),
}

if __name__ == "__main__":
    report(PLAIN | DECEPTIVE)
