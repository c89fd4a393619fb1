"""Hidalgo's local values, and the time of DADApy's ABIDE, on a set that a benchmark wrote.

PYTHON benchmarks/dimension_peers.py hidalgo|abide FILE

PYTHON is that of an environment with `dadapy` and `aeon`. DADApy 0.3.4 has no Hidalgo, so it comes
from aeon, whose sampler is so slow that it gets 100 sweeps in place of 1,000.
"""

import contextlib
import io
import sys
import time
from pathlib import Path

import numpy as np


def hidalgo(path: Path) -> None:
    """Writes the dimension of each point's likeliest part beside the set."""
    from aeon.segmentation import HidalgoSegmenter

    stored = np.load(path)
    found = HidalgoSegmenter(K=int(stored["num_parts"]), n_iter=100, burn_in=0.7, sampling_rate=2)
    found.fit(stored["x"], axis=0)
    np.save(path.with_suffix(".npy"), np.asarray(found._d)[np.argmax(found._Pi, axis=0)])


def abide(path: Path) -> None:
    """Prints the seconds, with the search, at DADApy's defaults."""
    from dadapy import Data

    x, start = np.load(path), time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        data = Data(x)
        data.compute_distances()
        data.return_ids_kstar_binomial()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    {"hidalgo": hidalgo, "abide": abide}[sys.argv[1]](Path(sys.argv[2]))
