"""Every way to search, under both metrics and with a reference, against exact integers."""

import logging
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import idsam
from idsam.neighbours import knn
from idsam.neighbours.cpu import sketch
from idsam.neighbours.selection import Selection
from idsam.neighbours.spaces import Space
from tests.helpers import measured_pairs

PATHS = ("products", "pruned", "dense", "tree", "device")
METRICS = ("euclidean", "cosine")
FEATURES = 12  # One width and one tile size, so that the device compiles few programs.
TILES = {"block_size": 32}


def exactly(value):
    return int(value) if value == int(value) else Fraction(value)


def oracle(x, k, reference=None, metric="euclidean"):
    """Distances and indices, put in order by Python's unbounded integers and fractions."""
    rows, others = (
        np.array([[exactly(value) for value in row] for row in each.tolist()], object)
        for each in (x, x if reference is None else reference)
    )
    products = rows @ others.T
    own, theirs = (rows**2).sum(axis=1)[:, None], (others**2).sum(axis=1)
    if metric == "cosine":  # The cosine's square, with the opposite sign.
        keys = np.frompyfunc(Fraction, 2, 1)(-products * abs(products), own * theirs)
        distances = 1 - products.astype(float) / np.sqrt((own * theirs).astype(float))
    else:
        keys = own + theirs - 2 * products
        distances = np.sqrt(keys.astype(float))
    if reference is None:
        np.fill_diagonal(keys, np.inf)
    indices = np.argsort(keys, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, indices, axis=1), indices


def assert_exact(x, k, *, reference=None, metric="euclidean", queries=None, **options):
    found = idsam.knn(x, k, reference=reference, metric=metric, queries=queries, **options)
    asked = slice(None) if queries is None else queries
    distances, indices = oracle(x, k, reference, metric)
    np.testing.assert_array_equal(found[1], indices[asked])
    np.testing.assert_allclose(found[0], distances[asked], rtol=1e-13, atol=1e-15)


def plain(rng, count, features=FEATURES):
    return rng.integers(-300, 300, (count, 3)) @ rng.integers(1, 4, (3, features)) + 1000


def with_fill_values(rng, count, features=FEATURES):
    x = rng.integers(1, 9, (count, features))
    x[:, :2] = np.where(rng.random((count, 2)) < 0.3, -999, x[:, :2])
    return x


def mostly_one_row(rng, count, features=FEATURES):
    return np.where(rng.random((count, 1)) < 0.7, 500, plain(rng, count, features))


def binary(rng, count, features=FEATURES):
    return (rng.random((count, features)) < 0.3) | (np.arange(features) == 0)


def multiples(rng, count, features=FEATURES):
    return rng.choice([-2, 1, 3], (count, 1)) * rng.choice(plain(rng, 9, features) // 9, count)


def pixels(rng, count, features=FEATURES):
    return rng.integers(1, 256, (count, features), np.uint8)


KINDS = (plain, with_fill_values, mostly_one_row, binary, multiples, pixels)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
def test_equals_the_integer_oracle(kind, metric, path):
    rng = np.random.default_rng([KINDS.index(kind), PATHS.index(path)])
    x, reference = np.split(kind(rng, 150), [70])
    options = {"metric": metric, "path": path, **TILES}
    assert_exact(x, 5, **options)
    assert_exact(x, 5, reference=reference, **options)
    assert_exact(x, 5, queries=rng.integers(70, size=20), **options)


@pytest.mark.parametrize("seed", range(40))
def test_equals_the_integer_oracle_on_random_small_problems(seed):
    rng = np.random.default_rng(seed)
    features, (count, others) = rng.integers(2, 20), rng.integers(2, 60, 2)
    x, reference = (rng.choice(KINDS)(rng, size, features) for size in (count, others))
    x = x.astype(rng.choice([x.dtype, np.float32, np.float64]))
    metric, queries = rng.choice(METRICS), rng.integers(count, size=9)
    assert_exact(x, rng.integers(1, count), metric=metric)
    assert_exact(x, rng.integers(others) + 1, metric=metric, reference=reference, queries=queries)


@pytest.mark.parametrize("path", PATHS)
def test_a_reference_of_another_type_and_place(path):
    rng = np.random.default_rng(0)
    assert_exact(pixels(rng, 40), 3, reference=-1.0 * plain(rng, 60), path=path, **TILES)
    assert_exact(plain(rng, 40), 60, reference=pixels(rng, 60), path=path, **TILES)


def test_no_row_of_a_reference_is_left_out_as_self():
    x = plain(np.random.default_rng(0), 40, 3)
    distances, indices = idsam.knn(x, 1, reference=x)
    assert (indices.ravel().tolist(), distances.max()) == (list(range(40)), 0)


@pytest.mark.parametrize("path", PATHS)
def test_the_cosine_of_floats_ignores_their_lengths(path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, FEATURES))
    expected = cdist(x, x, "cosine") + np.diag([np.inf] * 90)
    lengths = 10.0 ** rng.integers(-250, 250, (90, 1))
    distances, indices = idsam.knn(x * lengths, 4, metric="cosine", path=path, **TILES)
    np.testing.assert_array_equal(indices, expected.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(expected, axis=1)[:, :4], rtol=1e-12)


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("levels", [[0, 0, 0, 0.1, np.pi], [-0.3, 0.3], [0, 3**20, 5**13]])
def test_exact_ties_under_the_cosine_go_by_index(levels, path):
    x = np.random.default_rng(0).choice(levels, (40, FEATURES))
    x[:, 0] = levels[-1]
    assert_exact(x, 9, metric="cosine", path=path, **TILES)


@pytest.mark.parametrize("path", PATHS)
def test_ties_between_angles_that_rounding_the_unit_vectors_would_blur(path):
    x = np.random.default_rng(0).integers(2, size=(70, FEATURES)) + 10**12
    assert_exact(x, 5, metric="cosine", path=path, **TILES)


def test_a_small_angle_keeps_its_digits():
    distances, _ = idsam.knn([[1, 0], [1, 1e-9]], 1, metric="cosine")
    np.testing.assert_allclose(distances, 1e-18 / 2, rtol=1e-9)


def test_sparse_rows():
    x = binary(np.random.default_rng(0), 50, 8)
    found = idsam.knn(sparse.csr_array(x), 3, metric="cosine", reference=sparse.coo_array(x[:20]))
    np.testing.assert_array_equal(found[1], oracle(x, 3, x[:20], "cosine")[1])


def one_huge_cell(x, rng):
    x[7, 3] = 1e20


def fill_values_in_a_column(x, rng):
    x[rng.random(len(x)) < 0.3, 3] = -1e9


def identical_rows(x, rng):
    x[rng.random(len(x)) < 0.9] = x[0]


def few_levels(x, rng):
    x[...] = np.eye(FEATURES)[rng.integers(FEATURES, size=(len(x), 2))].sum(axis=1)


@pytest.mark.parametrize(
    "spoil", [one_huge_cell, fill_values_in_a_column, identical_rows, few_levels]
)
def test_awkward_data_is_pruned_as_well_as_clean_data(spoil, caplog):
    caplog.set_level(logging.DEBUG, "idsam")
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, FEATURES))
    idsam.knn(x, 3, path="dense")
    when_clean = measured_pairs(caplog)
    spoil(x, rng)
    distances, _ = idsam.knn(x, 3, path="dense")
    assert 0 < measured_pairs(caplog) - when_clean < 1.5 * when_clean
    np.testing.assert_allclose(distances, np.sort(cdist(x, x), axis=1)[:, 1:4], rtol=1e-13)


def test_the_cache_knows_the_metric_the_reference_and_the_queries(monkeypatch):
    searches, search = [], knn.search_rows
    monkeypatch.setattr(knn, "search_rows", lambda *a: searches.append(1) or search(*a))
    x, reference = np.split(plain(np.random.default_rng(0), 60, 4), 2)
    variants = [{}, {"metric": "cosine"}, {"queries": [4, 2]}]
    variants += [{"reference": reference}, {"reference": x}, {"reference": reference[::-1]}]
    for k in (5, 5, 3):
        for variant in variants:
            assert_exact(x, k, cache_dir="cache", **variant)
    assert len(searches) == len(list(Path("cache").rglob("*.npz"))) == len(variants)
    assert_exact(x, 6, cache_dir="cache")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "manhattan"}, "euclidean, cosine"),
        ({"metric": "cosine"}, "Row 2 of the data is all zeros"),
        (
            {"metric": "cosine", "reference": np.zeros((5, 3))},
            "Row 0 of the reference is all zeros",
        ),
        ({"reference": [[0, 0, 0], [0, np.inf, 0]]}, "Row 1 of the reference holds a NaN"),
        ({"reference": np.eye(4)}, r"shape \(3,\), and a row of the reference \(4,\)"),
        ({"reference": [[1, 2, 3]]}, "k=2 needs at least 2 points in the reference"),
        (
            {"path": "tree", "memory_budget": "60KB", "reference": np.arange(600).reshape(200, 3)},
            "tree",
        ),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(idsam.InputError, match=message):
        idsam.knn(np.diag([1, 1, 0]), 2, **options)


def test_a_sketch_has_its_widest_directions_first():
    rng = np.random.default_rng(0)
    spreads = 0.8 ** np.arange(40)
    rotation = np.linalg.qr(rng.normal(size=(40, 40)))[0]
    x = (rng.normal(size=(4000, 40)) * spreads @ rotation).astype(np.float32)
    rows = np.arange(len(x))
    directions = sketch.principal_directions(
        sketch.Sample(Space(Selection(x, rows)), rows, np.zeros(40), 1), 20
    )
    np.testing.assert_allclose((x @ directions).std(axis=0)[:10], spreads[:10], rtol=0.05)
    assert 0.999 < np.linalg.norm(sketch.for_codes(2 * directions).astype(float), 2) <= 1
