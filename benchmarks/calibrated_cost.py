"""The time of `calibrated` with its local values, beside that of DADApy's ABIDE, on 5,000 x 768.

python -m benchmarks.calibrated_cost PYTHON [--rounds=3]

For PYTHON, see `dimension_peers.py`. Each round of each runs in a fresh process, and counts the
search but not the imports of the estimator.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import measure, spread


def embeddings() -> np.ndarray:
    """Twelve factors, through a random layer, with noise."""
    rng = np.random.default_rng(0)
    clean = np.tanh(rng.standard_normal((5000, 12)) @ rng.normal(0, 12**-0.5, (12, 768)))
    return (clean + rng.normal(0, 0.05, clean.shape)).astype(np.float32)


def prepare(path: Path) -> Callable[[], float]:
    from idsam import intrinsic_dimension

    x = np.load(path)
    return lambda: intrinsic_dimension(x, method="calibrated").value


def main(python: str, rounds: int) -> None:
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "x.npy"), embeddings())
        command = [python, str(Path(__file__).with_name("dimension_peers.py")), "abide", str(path)]
        for _ in range(rounds):
            ours.append(measure(prepare, path).seconds)
            theirs.append(float(subprocess.check_output(command)))
    print(f"calibrated: {spread(ours, ' s')}; ABIDE: {spread(theirs, ' s')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
