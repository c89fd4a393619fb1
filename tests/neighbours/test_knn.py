import logging

import jax.numpy as jnp
import numpy as np
import pytest

import idsam
from tests.helpers import brute_force, measured_pairs, python

EVERY_PATH = pytest.mark.parametrize("path", ["products", "pruned", "dense", "tree", "device"])
N, D = 300, 96


def low_rank(rng, rank=4, count=N, features=D):
    return rng.normal(size=(count, rank)) @ rng.normal(size=(rank, features))


def two_clusters(rng, apart):
    return low_rank(rng) + apart * (np.arange(N) % 2)[:, None]


DATA = {
    "noise": lambda rng: rng.integers(0, 256, (N, D), np.uint8),
    "smooth pixels": lambda rng: (128 + 20 * low_rank(rng)).clip(0, 255).astype(np.uint8),
    "ties": lambda rng: rng.integers(0, 2, (N, D), np.uint8) * (np.arange(D) < 7).astype(np.uint8),
    "copies": lambda rng: rng.integers(0, 256, (20, D), np.uint8)[rng.integers(0, 20, N)],
    "all equal": lambda rng: np.full((N, D), 7, np.uint8),
    "signed bytes": lambda rng: rng.integers(-128, 128, (N, D), np.int8),
    "booleans": lambda rng: rng.random((N, D)) < 0.1,
    "wide integers": lambda rng: (1e6 * low_rank(rng)).astype(np.int64),
    "float ties": lambda rng: rng.integers(0, 3, (N, D)) * (np.arange(D) < 5) / 4,
    "low rank": lambda rng: low_rank(rng).astype(np.float32),
    "tiny": lambda rng: (1e-6 * low_rank(rng)).astype(np.float32),
    "huge": lambda rng: (1e6 * low_rank(rng)).astype(np.float32),
    "squares that underflow": lambda rng: (1e-23 * low_rank(rng)).astype(np.float32),
    "squares that overflow": lambda rng: (1e19 * low_rank(rng)).astype(np.float32),
    "beyond float32": lambda rng: 1e100 * low_rank(rng),
    "offset": lambda rng: (rng.normal(size=(N, D)) + 1e4 * np.eye(D)[0]).astype(np.float32),
    "distant clusters": lambda rng: two_clusters(rng, 1e4).astype(np.float32),
    "clusters that float32 cannot resolve": lambda rng: two_clusters(rng, 1e10),
    "an outlier": lambda rng: low_rank(rng) * np.where(np.arange(N) == 5, 1e30, 1)[:, None],
    "half precision": lambda rng: low_rank(rng).astype(np.float16),
}


def assert_exact(x, k, queries=slice(None), **options):
    asked = None if isinstance(queries, slice) else queries
    distances, indices = idsam.knn(x, k, queries=asked, **options)
    true_distances, true_indices = brute_force(x, k)
    assert distances.dtype == np.float64
    np.testing.assert_array_equal(indices, true_indices[queries])
    tolerance = 1e-13 if x.dtype.kind == "f" else 0
    np.testing.assert_allclose(distances, true_distances[queries], rtol=tolerance, atol=0)


@EVERY_PATH
@pytest.mark.parametrize("kind", DATA)
def test_equals_the_oracle(kind, path):
    assert_exact(DATA[kind](np.random.default_rng(0)), 7, path=path, block_size=64)


@EVERY_PATH
@pytest.mark.parametrize("seed", range(6))
def test_equals_the_oracle_on_random_problems(seed, path):
    rng = np.random.default_rng(seed)
    count, features = rng.integers(3, 200), rng.integers(1, 150)
    x = low_rank(rng, rng.integers(1, 20), count, features) * 10.0 ** rng.integers(-6, 7)
    x = [x, x.astype(np.float32), (x / np.abs(x).max() * 127).astype(np.int8)][seed % 3]
    assert_exact(x, int(rng.integers(1, count)), path=path, block_size=int(rng.integers(8, 80)))


def test_known_distances():
    distances, indices = idsam.knn([[0, 0], [3, 4], [9, 12]], k=1)
    assert distances.tolist() == [[5], [5], [10]]
    assert indices.tolist() == [[1], [0], [1]]


@pytest.mark.parametrize("block_size", [1, 5, 64, 1024])
@pytest.mark.parametrize("path", ["products", "dense"])
def test_the_block_size_changes_nothing(block_size, path):
    x = np.random.default_rng(0).normal(size=(257, 8))
    assert_exact(x, 6, block_size=block_size, path=path)


@EVERY_PATH
def test_anchors_are_asked_about_against_all_rows(path):
    rng = np.random.default_rng(0)
    x = low_rank(rng, count=100).astype(np.float32)
    x[1] = x[0]  # A copy is a neighbour; the row itself is not.
    assert_exact(x, 5, np.array([1, 0, 1, *rng.permutation(100)[:20]]), path=path, block_size=16)


@EVERY_PATH
def test_distances_past_int32(path):
    x = np.random.default_rng(0).integers(0, 3, (12, 70_001), np.uint8)
    x[::2] += 253
    assert brute_force(x, 11)[0].max() ** 2 > 2**32
    assert_exact(x, 11, path=path, block_size=8)


def test_jax_arrays():
    x = np.random.default_rng(0).integers(0, 100, (40, 3, 4))
    for dtype in (jnp.uint8, jnp.bfloat16):
        np.testing.assert_array_equal(idsam.knn(jnp.asarray(x, dtype), 3)[0], brute_force(x, 3)[0])


def test_the_path_follows_the_data_and_the_bound_prunes(caplog):
    rng = np.random.default_rng(0)
    idsam.knn(np.eye(3), 1, path="dense")  # Once the kernel is imported, less work repays it.
    caplog.set_level(logging.DEBUG, "idsam")
    for x, path in (
        (low_rank(rng, count=6000, features=400), "Pruned search"),
        (rng.normal(size=(6000, D)), "Dense search"),
    ):
        caplog.clear()
        idsam.knn(x, 5)
        assert path in caplog.text
        assert 6000 * 5 / 2 <= measured_pairs(caplog) < 6000**2 / 2 / 20
    for shape, path in (((100, 20_000), "Search by products"), ((30_000, 2), "Tree search")):
        caplog.clear()
        idsam.knn(rng.normal(size=shape), 5)
        assert path in caplog.text


@pytest.mark.parametrize("budget", ["1GB", "900KB"])
def test_a_mapped_file_of_floats(budget):
    np.save("x.npy", np.asfortranarray(low_rank(np.random.default_rng(0))).astype(">f8"))
    assert_exact(np.load("x.npy", mmap_mode="r"), 3, memory_budget=budget, path="dense")


def test_changes_to_a_copy_on_write_mapping_survive():
    np.save("x.npy", np.arange(40.0).reshape(20, 2))
    mapped = np.load("x.npy", mmap_mode="c")
    mapped[3] = 1000.5
    assert_exact(mapped, 2)
    assert mapped[3, 0] == 1000.5


@pytest.mark.parametrize("devices", [3, 8])
def test_the_same_neighbours_on_several_devices(devices):
    code = f"""
import jax, numpy as np
from tests.neighbours.test_knn import DATA, assert_exact
assert jax.local_device_count() == {devices}
for kind in ("smooth pixels", "offset"):
    assert_exact(DATA[kind](np.random.default_rng(0)), 7, path="device", block_size=32)
"""
    assert python("-c", code, JAX_NUM_CPU_DEVICES=devices).returncode == 0


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.eye(5), {"k": 5}, "k=5 .* n=5"),
        (np.eye(5), {"k": 0}, "k is 0"),
        (np.where(np.arange(50)[:, None] == 17, np.nan, np.eye(50)), {}, "Row 17"),
        (np.eye(30) * 1e150, {}, "span 1e.150"),
        (np.eye(30) * 1e-150, {}, "span 1e-150"),
        (np.eye(30, dtype=int) + 2**53, {}, "beyond 2..53"),
        (np.eye(30), {"queries": [30]}, "from 0 to 29"),
        (np.eye(30), {"path": "fast"}, "auto, products, pruned, dense"),
        (np.eye(30), {"memory_budget": "lots"}, "such as 800MB"),
        (np.eye(30, dtype=complex), {}, "real numbers"),
        (np.empty((0, 3)), {}, r"shape \(0, 3\)"),
        (np.broadcast_to(0.0, (10**9, 100)), {"memory_budget": "1GB"}, "needs at least .* 1.0 GB"),
        (np.broadcast_to(0.0, (2**31, 1)), {}, "limits are 2,147,483,647"),
    ],
)
def test_refusals_name_the_cause(x, options, message):
    with pytest.raises(ValueError, match=message):
        idsam.knn(x, **options)
