"""Data that is made to mislead an estimator, with every dimension that is true of it.

python -m benchmarks.traps
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import idsam
from idsam.dimension.wording import describe_reading


class Case(NamedTuple):
    truths: tuple[float, ...]  # Any one of them is a right answer.
    draw: Callable[[Generator], np.ndarray]


def plane_and_cloud(rng: Generator) -> np.ndarray:
    plane = np.pad(rng.standard_normal((400, 2)), [(0, 0), (0, 18)])
    return np.concatenate([plane + 10, rng.standard_normal((1600, 20))])


def far_clusters(rng: Generator) -> np.ndarray:
    axes = np.linalg.qr(rng.standard_normal((50, 50, 3)))[0]
    offsets = rng.standard_normal((50, 40, 3)) @ axes.swapaxes(1, 2)
    return (offsets + rng.normal(0, 30, (50, 1, 50))).reshape(2000, 50)


def poisson_counts(rng: Generator) -> np.ndarray:
    rates = np.exp(rng.standard_normal((2000, 5)) @ rng.normal(0, 0.3, (5, 500)))
    return rng.poisson(0.1 * rates / rates.mean())


def autoregression(rng: Generator) -> np.ndarray:
    return lfilter([1], [1, -0.99], rng.standard_normal((2500, 10)), axis=0)[500:]


def gaussian(*widths: float, count: int = 5000) -> Callable[[Generator], np.ndarray]:
    return lambda rng: rng.standard_normal((count, len(widths))) * widths


TRAPS = {
    "400 points on a plane, and 1,600 in 20 dimensions": Case((2, 20), plane_and_cloud),
    "A Gaussian with one axis of six 6 times as wide": Case((6,), gaussian(6, *[1] * 5)),
    "2 wide axes, and 20 a fifth as wide": Case((22, 2), gaussian(5, 5, *[1] * 20)),
    "20 axes of width 1 / rank²": Case((20,), gaussian(*np.arange(1.0, 21) ** -2)),
    "Cauchy's distribution": Case((5,), lambda rng: rng.standard_cauchy((2000, 5))),
    "50 far clusters of 40 points": Case((3,), far_clusters),
    "100 flags, each on in 5% of rows": Case((100,), lambda rng: rng.random((2000, 100)) < 0.05),
    "Counts of mean 0.1 from 5 factors": Case((5,), poisson_counts),
    "2,000 steps of an AR(1) process at 0.99": Case((10,), autoregression),
    "A Gaussian in 4,000 features": Case((4000,), gaussian(*[1] * 4000, count=500)),
}


def is_right(result: idsam.IntrinsicDimension, truths: tuple[float, ...]) -> bool:
    """Whether a reading that is claimed has a truth in its interval."""
    claimed = [each.interval for each in result.readings if each.holds]
    return any(low <= truth <= high for low, high in claimed for truth in truths)


def report(cases: Mapping[str, Case], seed: int = 0) -> None:
    num_answered = num_wrong = num_readings = 0
    for name, (truths, draw) in cases.items():
        result = idsam.intrinsic_dimension(draw(np.random.default_rng(seed)), method="calibrated")
        is_wrong = not result.reason and not is_right(result, truths)
        num_answered, num_wrong = num_answered + (not result.reason), num_wrong + is_wrong
        num_readings += len(result.readings)
        answer = result.reason or "; ".join(map(describe_reading, result.readings))
        true = " or ".join(f"{each:g}" for each in truths)
        print(f"| {name} | {true} | {answer} |", "WRONG" * is_wrong, flush=True)
    print(
        f"Of {len(cases)}: {num_answered} answered, {num_wrong} sure and wrong, and "
        f"{num_readings / len(cases):.2f} readings on average"
    )


if __name__ == "__main__":
    report(TRAPS)
