"""The budget against the process's own peak, which counts XLA's buffers and mapped pages too."""

import json
import sys

import numpy as np
import pytest

from tests.helpers import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

ROWS, FEATURES, BUDGET = 16_000, 2**14, 100_000_000
SEARCHES = f"""
import json, numpy as np, idsam
from benchmarks.harness import peak_bytes

x, found = np.load("x.npy", mmap_mode="r"), {{}}
idsam.knn(x[:40], 3)  # The libraries and the compiler are no part of the budget.
start = peak_bytes()
for name, data, options in (
    ("plain", x, dict(queries=range(30))),
    ("cosine", x[:30], dict(reference=x[: len(x) // 4], metric="cosine")),
    ("unlimited", x, dict(queries=range(30), memory_budget="4GB")),
):
    _, indices = idsam.knn(data, 3, **dict(memory_budget={BUDGET}) | options)
    found[name] = peak_bytes() - start, indices.tolist()
print(json.dumps(found))
"""


def test_a_mapped_file_is_searched_within_the_budget(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (ROWS, FEATURES), np.uint8)
    np.save("x.npy", x)
    found = json.loads(python("-c", SEARCHES).stdout)
    (tmp_path / "x.npy").unlink()
    (plain, indices), (cosine, _), (unlimited, expected) = found.values()
    assert indices == expected
    assert max(plain, cosine) < BUDGET
    assert unlimited > x.nbytes > 2 * BUDGET  # So the measure does see a resident set.
