"""The accelerator's search, on whatever device there is: the host's share, and what is proved.

python -m benchmarks.device_path host --earlier=CHECKOUT [--metric=cosine] [--rounds=5]
python -m benchmarks.device_path proved FILE.npz ... [--queries=2000]

`host` gives the time of a repeated call outside its compiled programs, which no accelerator can
shorten. `proved` gives the share of queries that each form of the screen settles at the first try.
"""

import argparse
import logging
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

from benchmarks.harness import import_idsam_from, measure, spread

K = 20


def time_the_programs() -> list[float]:
    """Makes each compiled program of the search finish at once, and add its time to a list."""
    seconds: list[float] = []

    def timed(program: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = jax.block_until_ready(program(*arguments, **options))
            seconds.append(time.perf_counter() - start)
            return result

        return run

    modules = [each for name, each in sys.modules.items() if name.startswith("idsam.neighbours")]
    for module in modules:
        for name, value in vars(module).items():
            if isinstance(value, jax.stages.Wrapped):
                setattr(module, name, timed(value))
    return seconds


def prepare(checkout: Path | None, metric: str, rounds: int) -> Callable[[], tuple[float, ...]]:
    if checkout:
        import_idsam_from(checkout.resolve())
    from idsam import knn

    x = np.random.default_rng(0).standard_normal((20_000, 768), np.float32)
    inside = time_the_programs()

    def split() -> tuple[float, float]:
        inside.clear()
        start = time.perf_counter()
        knn(x, K, metric=metric, path="device")
        return time.perf_counter() - start - sum(inside), sum(inside)

    split()
    return lambda: tuple(split()[0] for _ in range(rounds))


def host(earlier: Path, metric: str, rounds: int) -> None:
    ours, theirs = (measure(prepare, each, metric, rounds).answer for each in (None, earlier))
    for name, seconds in (("Now", ours), ("Earlier", theirs)):
        print(f"{name}: {spread([1000 * each for each in seconds], ' ms')} outside the programs")
    print(f"Ratio: {statistics.median(ours) / statistics.median(theirs):.3f}")


def proved(files: list[Path], queries: int) -> None:
    from idsam import knn
    from idsam.neighbours.device import search

    choose = search.choose_screen
    logging.getLogger("idsam").setLevel(logging.DEBUG)
    for file in files:
        x = np.load(file)["x_train"]
        asked = np.random.default_rng(0).permutation(len(x))[:queries]
        for metric in ("euclidean", "cosine"):
            expected = knn(x, K, queries=asked, metric=metric, path="dense")[1]
            for platform in ("gpu", "tpu"):
                with (
                    mock.patch.object(
                        search, "choose_screen", lambda x, _, p=platform: choose(x, p)
                    ),
                    mock.patch.object(search.log, "debug") as said,
                ):
                    found = knn(x, K, queries=asked, metric=metric, path="device")[1]
                np.testing.assert_array_equal(found, expected)
                tries = [each.args[2] for each in said.call_args_list if "proved" in each.args[0]]
                shares = ", then ".join(f"{share:.2%}" for share in np.cumsum(tries) / len(asked))
                print(f"{file.stem} {x.shape}, {metric}, as on a {platform.upper()}: {shares}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    timing, counting = commands.add_parser("host"), commands.add_parser("proved")
    timing.add_argument("--earlier", type=Path, required=True, help="a checkout of another commit")
    timing.add_argument("--metric", default="euclidean")
    timing.add_argument("--rounds", type=int, default=5)
    timing.set_defaults(run=host)
    counting.add_argument("files", type=Path, nargs="+", help="each with an array x_train")
    counting.add_argument("--queries", type=int, default=2000)
    counting.set_defaults(run=proved)
    options = vars(parser.parse_args())
    options.pop("run")(**options)
