"""The accelerators' screen, on points that are built to sit inside its rounding error."""

import jax
import numpy as np
import pytest
from jax.sharding import Mesh
from scipy.spatial.distance import cdist

import idsam
from idsam.neighbours.device import ring, screen, search, shards
from idsam.neighbours.device.points import Points, choose_encoding
from idsam.neighbours.selection import Selection
from idsam.neighbours.spaces import space_of
from tests.neighbours.test_paths import FEATURES, KINDS, TILES, assert_exact

STEP = 2.0**-10  # Between float16's numbers from 1 to 2.


@pytest.fixture(params=["gpu", "tpu"])
def platform(request, monkeypatch):
    choose = screen.choose_screen
    monkeypatch.setattr(search, "choose_screen", lambda points, _: choose(points, request.param))
    return request.param


def centred(x):
    """With their opposites and the origin, which is then the median and so the centre."""
    return np.vstack([0 * x[:1], x, -x])


def truncated(values, like, bits):
    """Cut towards zero, `bits` places below the leading digit of `like`."""
    step = np.ldexp(1.0, np.frexp(like)[1] - 1 - bits)
    return np.trunc(values / step) * step


def tensor_core(terms):
    """Sums by fours with no guard bit: each term is cut at the last bit of the largest."""
    total = np.zeros((*terms.shape[:-1], 1))
    for four in np.split(terms, terms.shape[-1] // 4, axis=-1):
        five = np.concatenate([total, four], axis=-1)
        total = truncated(five, np.abs(five).max(-1, keepdims=True), 23).sum(-1, keepdims=True)
        total = truncated(total, total, 23)
    return total[..., 0]


def worst_products(values):
    """What the hardware may make of `screen.products`."""
    x = np.asarray(values, np.float64)[:, 0]
    if values.dtype == np.float16:
        return tensor_core(x[:, None] * x)
    high = truncated(x, x, 7)
    low = truncated(x - high, x - high, 7)
    passes = [high[:, None] * high, high[:, None] * low, low[:, None] * high]
    return tensor_core(np.concatenate(passes, axis=-1))


def halfway(rng, shape):
    """Every value of a row rounds the same way, and as far as it can."""
    return 1 + STEP * (rng.integers(30, size=shape) + rng.choice([-0.49, 0.49], (shape[0], 1)))


def one_large_value(rng, shape):
    """After the first product, a truncating sum loses nearly a whole roundoff with each."""
    x = np.full(shape, 1.41 * 2.0**-12).astype(np.float16).astype(float)
    x[:, 0] = 1 + STEP * rng.integers(3, size=shape[0])
    return x


def all_bits_set(rng, shape):
    """Two bfloat16s hold as little of these as they can."""
    return 1 + 2.0**-7 - 2.0**-23 * rng.integers(1, 9, shape)


def below_float16(rng, shape):
    return rng.normal(size=shape) * 2.0 ** -rng.integers(60, size=(shape[0], 1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("features", [4, 256])
@pytest.mark.parametrize("kind", [halfway, one_large_value, all_bits_set, below_float16])
def test_no_bound_is_above_its_distance(kind, features, metric, platform):
    x = centred(kind(np.random.default_rng(0), (15, features))).astype(np.float32)
    x[0] += (metric == "cosine") * x[1]
    ids = np.arange(len(x))
    space = space_of(metric, Selection(x, ids))
    points = Points(space, ids, choose_encoding(space, ids))
    form, mesh = screen.choose_screen(points, platform), Mesh(jax.devices()[:1], (ring.AXIS,))
    with search.enable_x64(form.has_float64):
        shard = jax.device_get(shards.upload(points, ids, (1, len(x)), form, mesh))
    tile = jax.tree.map(lambda each: each[0], shard)
    exact = cdist(space[ids], space[ids], "sqeuclidean") * form.unit**2
    for products in (screen.products(tile.values, tile.values)[0], worst_products(tile.values)):
        bounds = np.asarray(screen.lower_bounds(tile, tile, np.float32(products), slice(None)))
        assert (bounds <= exact).all()
        assert bounds.max() > 0.99 * exact.max()


@pytest.mark.parametrize("seed", range(5))
def test_a_neighbour_that_rounds_to_behind_all_the_candidates(seed, platform):
    rng = np.random.default_rng(seed)
    corner = 1 + STEP * rng.integers(2, 50, FEATURES)
    num_lowered = 1 + (np.arange(30)[:, None] < 2) * 3 + rng.integers(2, size=(30, 1))
    decoys = corner - STEP * (rng.random((30, FEATURES)).argsort(axis=1) < num_lowered)
    signs = rng.choice([-1, 1], (31, FEATURES))
    x = centred(signs * np.vstack([decoys, corner - 0.49 * STEP])) * 2.0 ** rng.integers(-40, 40)
    assert idsam.knn(x, 1, queries=[0], path="device", **TILES)[1].tolist() == [[31]]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("jitter", [1e-3, 1e-5, 1e-9])
def test_a_shell_that_is_thinner_than_the_rounding(jitter, metric, platform):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(70, FEATURES))
    x[:, 0] = 0
    x *= rng.normal(1, jitter, (70, 1)) / np.linalg.norm(x, axis=1, keepdims=True)
    x[0] = 0
    assert_exact(x + np.eye(FEATURES)[0], 5, metric=metric, path="device", **TILES)


@pytest.mark.parametrize("platform", ["tpu"], indirect=True)
@pytest.mark.parametrize("kind", KINDS)
def test_a_tpu_equals_the_integer_oracle(kind, platform):
    x = kind(np.random.default_rng(0), 70)
    assert_exact(x, 5, path="device", **TILES)
    assert_exact(x.astype(np.float32), 5, metric="cosine", path="device", **TILES)


def test_rows_that_differ_by_subnormal_numbers():
    x = np.random.default_rng(0).normal(size=(70, FEATURES)).astype(np.float32)
    x[:, 0] = 0
    x[:3], x[5], x[:3, 0], x[5, 0] = x[0], x[4], [0, 3e-42, 1e-42], 1e-41
    distances, indices = idsam.knn(x, 2, path="device", **TILES)
    assert indices[0].tolist() == [2, 1]
    assert distances[4, 0] == x[5, 0]
