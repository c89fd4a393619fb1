"""The whole `idsam estimate` command at both ends: a table of 500 rows, and a million embeddings.

python -m benchmarks.estimate_size small SCRATCH_FOLDER --earlier=CHECKOUT
python -m benchmarks.estimate_size large SCRATCH_FOLDER [--rows=1000000] [--budget=2GB]

The embeddings are generated: 24 factors pass through a random layer to 768 features, and get noise.
`large` then asks for every row's neighbours, which takes many minutes, unless `--sampled-only`.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import measure, spread
from idsam.common.progress import progress

_FACTORS, _FEATURES, _BLOCK = 24, 768, 10_000


def command_seconds(checkout: Path, table: Path) -> float:
    command = [sys.executable, "-m", "idsam", "estimate", str(table), "--no-cache"]
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(checkout)}
    subprocess.run(command, cwd=checkout, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def small(folder: Path, earlier: Path) -> None:
    table, values = folder.resolve() / "table.csv", np.random.default_rng(0).normal(size=(500, 4))
    np.savetxt(table, values, delimiter=",", header="a,b,c,d", comments="")
    checkouts = Path(__file__).parents[1], earlier.resolve()
    # The first turn fills the caches of files and of bytecode.
    turns = [[command_seconds(each, table) for each in checkouts] for _ in range(6)][1:]
    now, before = zip(*turns, strict=True)
    ratios = [ours / theirs for ours, theirs in turns]
    print(f"Now {spread(now, ' s')}, earlier {spread(before, ' s')}: {spread(ratios, 'x')}")


def write_embeddings(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((_FACTORS, _FEATURES), np.float32) / _FACTORS**0.5
    array = np.lib.format.open_memmap(path, "w+", np.float32, (rows, _FEATURES))
    for start in progress(range(0, rows, _BLOCK), "Generating", unit="block"):
        count = min(_BLOCK, rows - start)
        block = np.tanh(rng.standard_normal((count, _FACTORS), np.float32) @ weights)
        array[start : start + count] = block + 0.1 * rng.standard_normal(block.shape, np.float32)
    array.flush()


def estimate(*arguments: str) -> Callable[[], Any]:
    from idsam import cli

    def run() -> Any:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            cli.main(["estimate", *arguments, "--no-cache", "--json"])
        return json.loads(printed.getvalue())

    return run


def large(folder: Path, rows: int, budget: str, sampled_only: bool) -> None:
    if not (path := folder / f"embeddings_{rows}.npy").exists():
        write_embeddings(path, rows)
    for more in ([], ["--anchors=all"])[: 1 if sampled_only else 2]:
        seconds, peak, found = measure(estimate, str(path), f"--memory-budget={budget}", *more)
        at_k = found["estimates"][-1]
        print(
            f"{found['num_queries']:,} queries: {seconds:.1f} s, peak {peak:.2f} GB,",
            "mle {:.3f} ({:.3f} to {:.3f})".format(at_k["mle"], *at_k["mle_interval"]),
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    of_table, of_embeddings = commands.add_parser("small"), commands.add_parser("large")
    for command, run in ((of_table, small), (of_embeddings, large)):
        command.add_argument("folder", type=Path)
        command.set_defaults(run=run)
    of_table.add_argument("--earlier", type=Path, required=True, help="another commit's checkout")
    of_embeddings.add_argument("--rows", type=int, default=1_000_000)
    of_embeddings.add_argument("--budget", default="2GB")
    of_embeddings.add_argument("--sampled-only", action="store_true")
    options = vars(parser.parse_args())
    options.pop("run")(**options)
