"""The estimators beside DANCo, on scikit-dimension's 24 benchmark manifolds at n = 2,500.

python -m benchmarks.manifolds errors FOLDER [--draws=3] [--methods calibrated mle DANCo]
python -m benchmarks.manifolds speed [--every=4]

These manifolds are for the report alone: nothing in idsam is fitted or chosen on them.
`errors` keeps each method's estimates in FOLDER, and carries on from there.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skdim

import idsam
from benchmarks.harness import measure

POINTS = 2500
TRUTH = skdim.datasets.BenchmarkManifolds().truth["Intrinsic Dimension"].to_dict()

Estimate = dict[str, float]  # The value, and the interval's low and high if there is one.


def draw(seed: int) -> dict[str, np.ndarray]:
    return skdim.datasets.BenchmarkManifolds(random_state=seed).generate(n=POINTS)


def by_danco(manifolds: dict[str, np.ndarray]) -> dict[str, Estimate]:
    """DANCo's simulations depend on n alone, so the manifolds share them."""
    estimates, simulations = {}, None
    for name, x in manifolds.items():
        danco = skdim.id.DANCo(calibration_data=simulations, random_state=0).fit(x)
        estimates[name], simulations = {"value": float(danco.dimension_)}, danco.calibration_data_
    return estimates


def by_idsam(manifolds: dict[str, np.ndarray], method: str) -> dict[str, Estimate]:
    results = {name: idsam.intrinsic_dimension(x, method=method) for name, x in manifolds.items()}
    return {
        name: {"value": each.value, **dict(zip(("low", "high"), each.interval or (), strict=False))}
        for name, each in results.items()
    }


def estimates_of(method: str, seed: int, folder: Path) -> dict[str, Estimate]:
    file = folder / f"{method}-{seed}.json"
    if not file.exists():
        found = by_danco(draw(seed)) if method == "DANCo" else by_idsam(draw(seed), method)
        file.write_text(json.dumps(found))
    return json.loads(file.read_text())


def errors(folder: Path, draws: int, methods: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    truth = np.array(list(TRUTH.values()))
    for method in methods:
        found = [estimates_of(method, seed, folder) for seed in range(draws)]
        values, lows, highs = (
            np.array([[each[name].get(key, np.nan) for name in TRUTH] for each in found])
            for key in ("value", "low", "high")
        )
        by_draw = np.mean(np.abs(values / truth - 1), axis=1)
        is_covered = (lows <= truth) & (truth <= highs)
        print(f"\n{method}: mean relative error {by_draw.mean():.1%}, by draw {by_draw.round(3)}")
        if not np.isnan(lows).all():
            print(f"The interval holds the true dimension in {is_covered.mean():.1%} of the cases")
        for column, name in enumerate(TRUTH):
            print(
                f"  {name:20} {truth[column]:3} {values[:, column].mean():6.2f} "
                f"({lows[:, column].mean():.2f} to {highs[:, column].mean():.2f}), "
                f"covered {is_covered[:, column].sum()} of {draws}"
            )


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
    of_errors.add_argument("folder", type=Path)
    of_errors.add_argument("--draws", type=int, default=3)
    of_errors.add_argument("--methods", nargs="+", default=["calibrated", "mle", "DANCo"])
    of_errors.set_defaults(job=errors)
    of_speed.add_argument("--every", type=int, default=1, help="time every n-th manifold only")
    of_speed.set_defaults(job=speed)
    arguments = vars(parser.parse_args())
    arguments.pop("job")(**arguments)
