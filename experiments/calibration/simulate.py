"""Views of random shapes, clean or noisy, in numbered batches that are kept on disk."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from experiments.calibration.noise import in_more_features, noise_for
from experiments.calibration.shapes import Shape, gapless, log_uniform, random_shape
from idsam.common.progress import progress
from idsam.common.storage import replacing
from idsam.dimension.calibration.scales import Ruler, Thinning, sample_of_whole, thinnings
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import Views, views_of

BATCH_SIZE = 250
# From these seeds on, the shapes' sides fall as a power of their rank: to an end, or without one.
FADING, GAPLESS = 1000, 2000
_NUM_CENTRES = 48


class Truth(NamedTuple):
    dimension: np.ndarray  # NaN if there is none.
    noise_dimension: np.ndarray  # The number of directions that the noise fills; zero without any.
    shape_shares: np.ndarray  # At each scale, the shape's share of a neighbourhood's variance.


def simulation(rng: Generator, batch: int) -> tuple[Views, Truth] | None:
    kind, is_noisy = rng.random(), rng.random() < 0.62 and batch < GAPLESS
    sizes = (6000, 40_000) if kind < 0.06 else (24, 300) if kind < 0.2 else (300, 6000)
    count = round(log_uniform(rng, *sizes))
    copies = round(log_uniform(rng, 2, 60)) if is_noisy and rng.random() < 0.2 else 1
    places = max(count // copies, min(count, 40))
    if batch < GAPLESS:
        shape = random_shape(rng, places, for_noise=is_noisy, fading=batch >= FADING)
    else:
        shape = gapless(rng, places)
    if len(shape.points) <= NUM_NEIGHBOURS:
        return None
    clean = points = shape.points
    noise_dimension = 0.0
    if is_noisy:
        clean = in_more_features(rng, _with_copies(rng, clean, copies))
        level = log_uniform(rng, 0.004 if copies > 1 or rng.random() < 0.3 else 0.04, 0.9)
        noise = noise_for(rng, clean, _narrowest(shape), level)
        variances = noise[:256].var(axis=0)
        points, noise_dimension = clean + noise, variances.sum() ** 2 / np.sum(variances**2)
    centres = rng.permutation(len(points))[:_NUM_CENTRES]
    ruler = Ruler(points, centres)
    distances = ruler.between(centres, np.arange(len(points)))
    distances[distances == 0] = np.inf
    if np.isinf(distances).sum() > len(centres):  # The library would have dropped exact copies.
        return None
    scales = thinnings(ruler, distances, rng.permutation(len(points)))
    views = views_of(points, centres, scales, sample_of_whole(distances, scales))
    shares = [_variance(clean, scale) / _variance(points, scale) for scale in scales]
    return views, Truth(*map(np.array, (shape.dimension, noise_dimension, shares)))


def _with_copies(rng: Generator, points: np.ndarray, copies: int) -> np.ndarray:
    """Of every point alike, in groups of differing size, or of only some points."""
    kind, count = rng.random(), len(points)
    if copies == 1 or kind < 0.6:
        return np.repeat(points, copies, axis=0)
    if kind < 0.8:
        return np.repeat(points, rng.integers(1, copies + 1, count), axis=0)
    return np.repeat(points, np.where(rng.random(count) < rng.uniform(0.1, 0.7), copies, 1), axis=0)


def _narrowest(shape: Shape) -> float:
    """Roughly, the deviation along the shape's shortest side."""
    some = shape.points[:128] - shape.points[:128].mean(axis=0)
    deviations = np.linalg.svd(some, compute_uv=False) / len(some) ** 0.5
    last = min(int(shape.dimension), len(some) // 2) - 1
    return min(deviations[last], 1.5 * deviations[0] / shape.stretch)


def _variance(points: np.ndarray, scale: Thinning) -> float:
    return points[scale.neighbours[:6, :NUM_NEIGHBOURS]].var(axis=1).sum()


def simulate_batch(seed: int) -> tuple[Views, Truth]:
    """Each array's first axis runs over the simulations."""
    rng = np.random.default_rng(seed)
    found: list[tuple[Views, Truth]] = []
    while len(found) < BATCH_SIZE:
        if each := simulation(rng, seed):
            found.append(each)
    views, truths = zip(*found, strict=True)
    return Views(*_stacked(views)), Truth(*_stacked(truths))


def _stacked(records: tuple[tuple, ...]) -> list[np.ndarray]:
    return [np.array(field, np.float32) for field in zip(*records, strict=True)]


def simulate(folder: Path, seeds: Sequence[int]) -> tuple[Views, Truth]:
    """One batch for each seed. Those already in `folder` are not simulated again."""
    batches = []
    for seed in progress(seeds, "Simulating", unit="batch"):
        path = folder / f"{seed}.npz"
        if not path.exists():
            views, truth = simulate_batch(seed)
            with replacing(path) as file:
                np.savez(file, **views._asdict(), **truth._asdict())
        with np.load(path) as stored:
            batches.append(dict(stored))
    joined = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
    truth = Truth(*(joined.pop(name) for name in Truth._fields))
    return Views(**joined), truth
