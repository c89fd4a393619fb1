"""How much memory `idsam layers` takes for a file of activations, beyond that of a tiny one.

python -m benchmarks.layers_memory FOLDER [--values=50000 --budget=150MB]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

import idsam
from benchmarks.harness import measure, peak_bytes

EXAMPLES = 1000


def prepare(path: Path, budget: str) -> Callable[[], int]:
    idsam.layer_dimensions({"tiny": np.random.default_rng(0).random((50, 300), np.float32)})
    before = peak_bytes()

    def growth() -> int:
        idsam.layer_dimensions(path, memory_budget=budget)
        return peak_bytes() - before

    return growth


def main(folder: Path, values: int, budget: str) -> None:
    rng, path = np.random.default_rng(0), folder / "activations.npz"
    layer = rng.random((EXAMPLES, 8), np.float32) @ rng.standard_normal((8, values), np.float32)
    np.savez(path, first=layer, second=layer)
    growth = measure(prepare, path, budget).answer
    print(f"A file of {path.stat().st_size / 1e6:.0f} MB adds {growth / 1e6:.0f} MB to the peak")
    path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--values", type=int, default=50_000)
    parser.add_argument("--budget", default="150MB")
    main(**vars(parser.parse_args()))
