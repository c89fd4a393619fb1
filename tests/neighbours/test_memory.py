"""The budget against the process's own peak, which counts mapped pages too."""

import sys
from pathlib import Path

import numpy as np
import pytest

from tests.helpers import python

BUDGET = 70_000_000
OVERHEAD = 160_000_000  # Whatever the data's size: the blocks being read.
SEARCH = """
import numpy as np, idsam
from benchmarks.harness import peak_bytes

x = np.load("x.npy", mmap_mode="r")
for metric in ("euclidean", "cosine"):
    idsam.knn(x[:40], 2, path="dense", metric=metric)
before = peak_bytes()
_, indices = idsam.knn({arguments}, k=2, memory_budget={budget})
print(peak_bytes() - before, indices[0].max())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere, mapped pages are counted otherwise")
@pytest.mark.parametrize(
    "arguments",
    [
        "x, queries=range(30)",
        "x, queries=range(30), path='dense'",
        pytest.param("x, queries=range(30), path='pruned'", marks=pytest.mark.slow),
        pytest.param("x[:30], reference=x, metric='cosine'", marks=pytest.mark.slow),
    ],
)
def test_a_mapped_file_is_searched_within_the_budget(arguments):
    x = np.random.default_rng(0).integers(0, 256, (16_000, 2**14), np.uint8)
    x[-1] = x[0]
    np.save("x.npy", x)
    output = python("-c", SEARCH.format(arguments=arguments, budget=BUDGET)).stdout
    Path("x.npy").unlink()
    growth, neighbour = map(int, output.split())
    assert neighbour == len(x) - 1
    assert growth < BUDGET + OVERHEAD < x.nbytes
