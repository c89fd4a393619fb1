"""The time and memory of `idsam estimate`, beside those of another commit's.

python -m benchmarks.estimate_cost cifar10.npz EARLIER_CHECKOUT [--rounds=2]
"""

import argparse
import contextlib
import io
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import import_idsam_from, measure


def prepare(source: Path, checkout: Path) -> Callable[[], int]:
    import_idsam_from(checkout)
    from idsam import cli

    def estimate() -> int:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            return cli.main(["estimate", str(source), "--no-cache"])

    return estimate


def main(source: Path, earlier: Path, rounds: int) -> None:
    for _ in range(rounds):
        for name, checkout in (("Earlier", earlier), ("This", Path(__file__).parents[1])):
            seconds, peak, status = measure(prepare, source, checkout.resolve())
            print(f"{name}: {seconds:.1f} s, {peak:.2f} GB, exit status {status}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--rounds", type=int, default=2)
    main(**vars(parser.parse_args()))
