"""The intervals' coverage and the estimators' bias, on shapes of known dimension.

python -m benchmarks.shapes [--points=1000 --repeats=400 --methods mle phd]
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from idsam.common.progress import progress
from idsam.dimension.neighbourhoods import find_neighbourhoods


class Shape(NamedTuple):
    dimension: int
    draw: Callable[[np.random.Generator, int], np.ndarray]


def _sphere(rng: np.random.Generator, count: int, dimension: int) -> np.ndarray:
    points = rng.normal(size=(count, dimension + 1))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def _swiss_roll(rng: np.random.Generator, count: int) -> np.ndarray:
    angle, height = rng.uniform((1.5 * np.pi, 0), (4.5 * np.pi, 21), (count, 2)).T
    return np.column_stack([angle * np.cos(angle), height, angle * np.sin(angle)])


SHAPES = {
    "circle": Shape(1, lambda rng, count: _sphere(rng, count, 1)),
    "Swiss roll": Shape(2, _swiss_roll),
    "5-sphere": Shape(5, lambda rng, count: _sphere(rng, count, 5)),
    "10-cube": Shape(10, lambda rng, count: rng.random((count, 10))),
    "20-Gaussian": Shape(20, lambda rng, count: rng.normal(size=(count, 20))),
    "50-sphere": Shape(50, lambda rng, count: _sphere(rng, count, 50)),
}


def main(points: int, repeats: int, methods: list[str]) -> None:
    print("Shape, dimension, and for each method: its mean, and how often its interval holds that")
    for name, shape in SHAPES.items():
        rng, draws = np.random.default_rng(0), progress(range(repeats), name)
        searches = [find_neighbourhoods(shape.draw(rng, points), 20) for _ in draws]
        cells = []
        for method in methods:
            results = [search.estimate(20, method) for search in searches]
            mean = np.mean([result.value for result in results])
            lows, highs = np.array([result.interval for result in results]).T
            cells.append(f"{mean:.2f}, {np.mean((lows < mean) & (mean < highs)):.0%} |")
        print(f"| {name} | {shape.dimension} |", *cells, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=400)
    parser.add_argument("--methods", nargs="+", default=["mle", "twonn", "gride", "mind", "phd"])
    main(**vars(parser.parse_args()))
