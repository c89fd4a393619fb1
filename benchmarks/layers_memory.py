"""How much memory `idsam layers` takes for a file of activations, beyond that of a small one.

python -m benchmarks.layers_memory FOLDER [--values=200000 --budget=500MB]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

import idsam
from benchmarks.harness import measure, peak_bytes

EXAMPLES = 1000


def prepare(path: Path, budget: str) -> Callable[[], int]:
    # This is large enough to compile the search. The compiler's memory is no part of the budget.
    small = np.random.default_rng(0).random((EXAMPLES, 3000), np.float32)
    idsam.layer_dimensions({"small": small}, memory_budget="30MB")
    before = peak_bytes()

    def growth() -> int:
        idsam.layer_dimensions(path, memory_budget=budget)
        return peak_bytes() - before

    return growth


def main(folder: Path, values: int, budget: str) -> None:
    rng, path = np.random.default_rng(0), folder / "activations.npz"
    layer = rng.random((EXAMPLES, 8), np.float32) @ rng.standard_normal((8, values), np.float32)
    np.savez(path, first=layer, second=layer)
    cost, size = measure(prepare, path, budget), path.stat().st_size
    print(f"A file of {size / 1e6:.0f} MB adds {cost.answer / 1e6:.0f} MB to the peak, ", end="")
    print(f"which is {cost.peak_gb:.2f} GB in all")
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--values", type=int, default=200_000)
    parser.add_argument("--budget", default="500MB")
    main(**vars(parser.parse_args()))
