"""The calibrated estimate and its interval, on strongly bent and otherwise awkward shapes.

python -m benchmarks.unfamiliar [--points 300 2500] [--repeats=10]
"""

import argparse

import numpy as np
from numpy.random import Generator

from benchmarks.shapes import Shape
from idsam.dimension.neighbourhoods import find_neighbourhoods


def klein_bottle(rng: Generator, count: int) -> np.ndarray:
    around, along = rng.uniform(0, 2 * np.pi, (2, count))
    ring = (2 + np.cos(around)) * np.exp(1j * along)
    twist = np.sin(around) * np.exp(0.5j * along)
    return np.column_stack([ring.real, ring.imag, twist.real, twist.imag])


def pictures_of_a_spot(rng: Generator, count: int) -> np.ndarray:
    """8 x 8 pixels. The spot's place, width and brightness vary."""
    row, column, width, peak = rng.uniform((2, 2, 1, 0.5), (5, 5, 2, 1), (count, 1, 1, 4)).T
    rows, columns = np.indices((8, 8))[..., None]
    return (peak * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * width**2))).T


def frames(rng: Generator, count: int, length: int, vectors: int) -> np.ndarray:
    """Sets of orthonormal vectors."""
    left, _, right = np.linalg.svd(rng.normal(size=(count, length, vectors)), full_matrices=False)
    return left @ right


def rank_two(rng: Generator, count: int) -> np.ndarray:
    return rng.normal(size=(count, 6, 2)) @ rng.normal(size=(count, 2, 6))


def fading_gaussian(rng: Generator, count: int) -> np.ndarray:
    return rng.normal(size=(count, 30)) / np.arange(1, 31)


def noisy_square(rng: Generator, count: int) -> np.ndarray:
    return np.pad(rng.random((count, 2)), [(0, 0), (0, 18)]) + rng.normal(0, 0.02, (count, 20))


SHAPES = {
    "Klein bottle": Shape(2, klein_bottle),
    "Pictures of a spot": Shape(4, pictures_of_a_spot),
    "Orthogonal 4 x 4 matrices": Shape(6, lambda rng, count: frames(rng, count, 4, 4)),
    "6 x 6 matrices of rank 2": Shape(20, rank_two),
    "4 orthonormal vectors of 12": Shape(38, lambda rng, count: frames(rng, count, 12, 4)),
    "Gaussian whose j-th axis has length 1 / j": Shape(30, fading_gaussian),
    "Unit square with noise of 0.02 in 20 features": Shape(2, noisy_square),
}


def cells(shape: Shape, points: int, repeats: int) -> str:
    rng = np.random.default_rng(0)
    searches = [find_neighbourhoods(shape.draw(rng, points), 20) for _ in range(repeats)]
    mle = np.mean([search.estimate(20, "mle").value for search in searches])
    results = [search.estimate(20, "calibrated") for search in searches]
    lows, highs = np.array([result.interval for result in results]).T
    covered = np.sum((lows <= shape.dimension) & (shape.dimension <= highs))
    return f"{mle:.1f} | {np.mean([result.value for result in results]):.1f} | {covered}"


def main(points: list[int], repeats: int) -> None:
    print(f"Shape, dimension, and at each of {points} points: mle, calibrated, times covered")
    for name, shape in SHAPES.items():
        by_size = " | ".join(cells(shape, count, repeats) for count in points)
        print(f"| {name} | {shape.dimension} | {by_size} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[300, 2500])
    parser.add_argument("--repeats", type=int, default=10)
    main(**vars(parser.parse_args()))
