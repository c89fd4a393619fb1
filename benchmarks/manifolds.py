"""The estimators beside DANCo, on scikit-dimension's 24 benchmark manifolds at n = 2,500.

python -m benchmarks.manifolds errors [--draws=3] [--methods calibrated mle DANCo]
python -m benchmarks.manifolds speed [--every=4]

These manifolds are for the report alone. The calibration's own random shapes do include cubes,
spheres and Gaussians.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import skdim

import idsam
from benchmarks.harness import measure
from idsam.common.progress import progress
from idsam.dimension.neighbourhoods import find_neighbourhoods

POINTS, K = 2500, 20
TRUTH = skdim.datasets.BenchmarkManifolds().truth["Intrinsic Dimension"].to_dict()


def draw(seed: int) -> dict[str, np.ndarray]:
    return skdim.datasets.BenchmarkManifolds(random_state=seed).generate(n=POINTS)


def danco_values(sets: list[np.ndarray]) -> list[float]:
    """DANCo's simulations depend on n alone, so all sets share them."""
    values, simulations = [], None
    for x in progress(sets, "DANCo"):
        danco = skdim.id.DANCo(calibration_data=simulations, random_state=0).fit(x)
        values.append(danco.dimension_)
        simulations = danco.calibration_data_
    return values


def errors(draws: int, methods: list[str]) -> None:
    manifolds = [draw(seed) for seed in range(draws)]
    sets = [each[name] for each in manifolds for name in TRUTH]
    truth = np.array(list(TRUTH.values()))
    searches = [find_neighbourhoods(x, K) for x in progress(sets, "Searching")]
    for method in methods:
        results = [] if method == "DANCo" else [each.estimate(K, method) for each in searches]
        values = np.reshape([each.value for each in results] or danco_values(sets), (draws, -1))
        by_draw = np.abs(values / truth - 1).mean(axis=1)
        print(f"\n{method}: mean relative error {by_draw.mean():.1%}, by draw {by_draw.round(3)}")
        notes = [""] * len(truth)
        if intervals := [each.interval for each in results if each.interval]:
            lows, highs = np.transpose(intervals).reshape(2, draws, -1)
            is_covered = (lows <= truth) & (truth <= highs)
            print(f"The interval holds the truth in {is_covered.sum()} of {len(sets)} cases")
            notes = [f"covered {count} of {draws}" for count in is_covered.sum(axis=0)]
        for name, value, note in zip(TRUTH, values.mean(axis=0), notes, strict=True):
            print(f"  {name:20} {TRUTH[name]:3} {value:6.2f} {note}", flush=True)


def prepare(tool: str, names: list[str]) -> Callable[[], list[float]]:
    """A job that calls a tool with its defaults, and gives the seconds for each manifold."""
    manifolds, ours = draw(0), idsam.intrinsic_dimension

    def seconds(x: np.ndarray) -> float:
        start = time.perf_counter()
        _ = skdim.id.DANCo().fit(x) if tool == "DANCo" else ours(x, method=tool)
        return time.perf_counter() - start

    return lambda: [seconds(manifolds[name]) for name in names]


def speed(every: int) -> None:
    names = list(TRUTH)[::every]
    ours, theirs = (measure(prepare, tool, names) for tool in ("calibrated", "DANCo"))
    for name, our_time, their_time in zip(names, ours.answer, theirs.answer, strict=True):
        print(f"{name:20} idsam {our_time:.2f} s, DANCo {their_time:.2f} s")
    ratio = theirs.seconds / ours.seconds
    print(f"In all: idsam {ours.seconds:.1f} s, DANCo {theirs.seconds:.1f} s; {ratio:.0f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True)
    of_errors, of_speed = jobs.add_parser("errors"), jobs.add_parser("speed")
    of_errors.add_argument("--draws", type=int, default=3)
    of_errors.add_argument("--methods", nargs="+", default=["calibrated", "mle", "DANCo"])
    of_errors.set_defaults(job=errors)
    of_speed.add_argument("--every", type=int, default=1, help="time every n-th manifold only")
    of_speed.set_defaults(job=speed)
    arguments = vars(parser.parse_args())
    arguments.pop("job")(**arguments)
