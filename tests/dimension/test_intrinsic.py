import math
from pathlib import Path

import numpy as np
import pytest
import skdim
from scipy import optimize, special
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors

import idsam
from benchmarks.shapes import SHAPES
from idsam.dimension import estimators, survey, trust
from idsam.dimension.intrinsic import find_neighbourhoods
from tests.helpers import brute_force


def patch(count=300, dimension=4, features=12, seed=0):
    """Uniform points on a flat piece of a larger space."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(features, dimension)))[0]
    return rng.random((count, dimension)) @ basis.T


def test_four_points_by_hand():
    line = [[0], [1], [3], [7]]
    sums = np.log([49 / 3, 36 / 2, 16 / 6, 49 / 24])
    assert idsam.intrinsic_dimension(line, 3).local[0] == pytest.approx(0.716, abs=5e-4)
    expected = {"mle": 2 / sums.mean(), "pope": 1 / sums.mean(), "levina_bickel": np.mean(2 / sums)}
    for method, value in expected.items():
        assert idsam.intrinsic_dimension(line, 3, method).value == pytest.approx(value)


@pytest.mark.parametrize("method", estimators.METHODS)
def test_a_flat_patch_has_two_dimensions(method):
    assert idsam.intrinsic_dimension(patch(2000, 2), method=method).value == pytest.approx(
        2, abs=0.2
    )


def test_agrees_with_scikit_dimension():
    x = patch()
    for ours, theirs in {
        "mle": skdim.id.MLE().fit(x, n_neighbors=10),
        "pope": skdim.id.MLE(unbiased=True).fit(x, n_neighbors=10),
        "levina_bickel": skdim.id.MLE().fit(x, n_neighbors=10, comb="mean"),
        "twonn": skdim.id.TwoNN().fit(x),
    }.items():
        estimator = clone(idsam.DimensionEstimator(k=10).set_params(method=ours))
        assert estimator.fit(x).dimension_ == pytest.approx(theirs.dimension_, rel=1e-6)
    local = skdim.id.MLE().fit(x, n_neighbors=10).dimension_pw_
    np.testing.assert_allclose(estimator.dimension_pw_, local, rtol=1e-6)


@pytest.mark.parametrize("k", [2, 5, 20])
def test_gride_maximises_its_likelihood(k):
    distances, inner = brute_force(patch(), k)[0], k // 2
    ratios = distances[:, -1] / distances[:, inner - 1]

    def cost(d):
        density = d * (ratios**d - 1) ** (k - inner - 1) / ratios ** ((k - 1) * d + 1)
        return -np.log(density / special.beta(k - inner, inner)).sum()

    best = optimize.minimize_scalar(cost, bounds=(1, 8)).x
    assert estimators.gride(distances) == pytest.approx(best, rel=1e-4)


def test_exact_copies_are_counted_and_change_nothing(caplog):
    x = patch().astype(np.float32)
    x[0] = 0.0
    result = idsam.intrinsic_dimension(np.concatenate([x, x[1:20], -x[:1]]))
    assert (result.num_samples, result.num_duplicates) == (320, 20)
    assert result.value == idsam.intrinsic_dimension(x).value
    assert result.local[300] == result.local[1]
    assert "near-copies" not in caplog.text


def test_near_copies_give_a_finite_value_and_a_warning(caplog):
    x = patch().astype(np.float32)
    near = np.nextafter(x[20:40], np.float32(9))
    result = idsam.intrinsic_dimension(np.concatenate([x, x[:20], near]))
    assert result.num_duplicates == 20
    assert 0 < result.value < idsam.intrinsic_dimension(x).value
    assert "40 points have near-copies" in caplog.text


def test_near_copies_are_seen_when_every_point_has_some():
    x = patch()
    jittered = np.repeat(x, 3, axis=0) + np.random.default_rng(1).normal(0, 1e-3, (900, 12))
    found = trust.near_copies(brute_force(jittered, 20)[0])
    assert found.num_points == 900
    assert found.mle < 2 < 3 < found.mle_without < 5


def test_unusable_data_is_refused():
    with pytest.raises(ValueError, match="Only n=1 of the 50 rows are distinct"):
        idsam.intrinsic_dimension(np.ones((50, 3)))
    with pytest.raises(ValueError, match="one distance"):
        idsam.intrinsic_dimension(np.eye(30))
    with pytest.raises(ValueError, match=r"pope needs .* at least 3"):
        idsam.intrinsic_dimension(patch(), 2, "pope")


def test_anchors_use_the_whole_sets_neighbours():
    whole, anchored = (idsam.intrinsic_dimension(patch(), anchors=n) for n in (None, 50))
    asked = ~np.isnan(anchored.local)
    assert asked.sum() == 50
    np.testing.assert_array_equal(anchored.local[asked], whole.local[asked])
    assert np.ptp(anchored.interval) > np.ptp(whole.interval)


def test_repeats_are_separate_samples_and_their_mean():
    x = patch()
    found = find_neighbourhoods(x, 20, max_samples=100, repeats=3)
    values = [estimators.mle(brute_force(x[rows], 20)[0]) for rows in found.samples]
    result = idsam.intrinsic_dimension(x, max_samples=100, repeats=3)
    assert len(set(values)) == 3
    assert result.sample_values == pytest.approx(values)
    assert result.value == pytest.approx(np.mean(values))


def test_each_class_has_its_own_dimension(caplog):
    x = np.concatenate([patch(dimension=1), patch(dimension=3), patch(5)])
    found = idsam.dimension_by_class(x, ["line"] * 300 + ["cube"] * 300 + ["few"] * 5)
    assert {name: round(each.value) for name, each in found.items()} == {"line": 1, "cube": 3}
    assert "Class few is left out" in caplog.text


def test_the_cache_knows_data_by_its_content(monkeypatch):
    searches, search = [], survey.search_rows
    monkeypatch.setattr(survey, "search_rows", lambda *a: searches.append(1) or search(*a))
    x = patch()
    first = idsam.intrinsic_dimension(x, cache_dir="cache")
    assert idsam.intrinsic_dimension(np.asfortranarray(x), cache_dir="cache") == first
    assert idsam.intrinsic_dimension(x, 5, cache_dir="cache").k == 5
    assert len(searches) == 1
    next(Path("cache").rglob("*.npz")).write_bytes(b"PK damaged")
    assert idsam.intrinsic_dimension(x, cache_dir="cache") == first
    idsam.intrinsic_dimension(x, 30, cache_dir="cache")
    x[150, 3] += 1
    assert idsam.intrinsic_dimension(x, cache_dir="cache").value != first.value
    assert len(searches) == 4


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_covers_the_estimators_mean(shape):
    rng, rows = np.random.default_rng(1), {5: [], 20: []}
    for _ in range(600):
        search = NearestNeighbors(n_neighbors=20).fit(SHAPES[shape].draw(rng, 1000))
        distances, indices = search.kneighbors()
        for k, found in rows.items():
            value = estimators.mle(distances[:, :k])
            error = trust.relative_error(distances[:, :k], indices[:, :k], np.arange(1000))
            found.append((value, *trust.interval(value, error)))
    for found in rows.values():
        values, lows, highs = np.transpose(found)
        assert 0.9 <= np.mean((lows < values.mean()) & (values.mean() < highs)) <= 0.99


@pytest.mark.parametrize(
    ("dimension", "shape", "expected"),
    [
        (20.51, (32, 32, 3), 2100 / 3072),
        (20.5, (3, 32, 32), 2100 / 3072),
        *((10.68, shape, 1100 / 2352) for shape in [(28, 28), (28, 28, 1), (1, 28, 28)]),
        (10.68, (784,), 1100 / 784),
        (38, (224, 224, 3), 3800 / 150528),
    ],
)
def test_p_prime(dimension, shape, expected):
    assert idsam.p_prime(dimension, shape) == pytest.approx(expected)


@pytest.mark.parametrize("dimension", [math.nan, math.inf, 0, -1])
def test_p_prime_refuses_a_bad_dimension(dimension):
    with pytest.raises(ValueError, match=f"is {dimension}"):
        idsam.p_prime(dimension, (32, 32, 3))


def test_the_whole_rule(caplog):
    x = patch(features=1200)
    pope = estimators.pope(brute_force(x, 5)[0])
    assert idsam.suggest_keep_prob(x.reshape(-1, 20, 20, 3)) == round(pope) / 12
    assert idsam.suggest_keep_prob(x.reshape(-1, 30, 40)) == pytest.approx(round(pope) / 36)
    assert "drops nearly every unit" in caplog.text
    with pytest.raises(ValueError, match="no probability"):
        idsam.suggest_keep_prob(patch())
