import math
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator

import idsam
from benchmarks.shapes import SHAPES
from idsam.dimension import samples, trust
from idsam.dimension.neighbourhoods import find_neighbourhoods
from tests.dimension.shapes import patch
from tests.helpers import brute_force


def pooled(distances, less=1):
    """mle, or with `less=2`, pope."""
    k = distances.shape[1]
    return (k - less) / np.log(distances[:, -1:] / distances).sum(axis=1).mean()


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
    assert "Remove re-saved" not in caplog.text
    idsam.intrinsic_dimension(np.concatenate([x, near]).reshape(-1, 3, 4))
    assert "Remove re-saved" in caplog.text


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
    values = [pooled(brute_force(x[rows], 20)[0]) for rows in found.sampled_rows]
    result = idsam.intrinsic_dimension(x, max_samples=100, repeats=3)
    assert len(set(values)) == 3
    assert result.sample_values == pytest.approx(values)
    assert result.value == pytest.approx(np.mean(values))


def test_each_class_has_its_own_dimension(caplog):
    x = np.concatenate([patch(dimension=1), patch(dimension=3), patch(5)])
    found = idsam.dimension_by_class(x, ["line"] * 300 + ["cube"] * 300 + ["few"] * 5)
    assert {name: round(each.value) for name, each in found.items()} == {"line": 1, "cube": 3}
    assert "Class few is left out" in caplog.text


def test_classes_are_compared_at_equal_sizes():
    x = patch(2160, 20, 24)
    x[-60:] = x[-160:-100]  # The small class has 100 distinct rows.
    labels = np.arange(len(x)) >= 2000
    large, small = idsam.dimension_by_class(x, labels).values()
    assert (large.num_samples, len(large.sample_values)) == (100, 10)
    assert small.value == idsam.intrinsic_dimension(x[labels]).value
    assert large.value == pytest.approx(small.value, rel=0.1)
    whole = idsam.dimension_by_class(x, labels, equal_sizes=False)[False]
    assert whole.value == idsam.intrinsic_dimension(x[:2000]).value > 1.2 * large.value


@pytest.mark.parametrize(
    ("sizes", "common"), [((300, 300, 22), 300), ((300, 22), 300), ((400, 300, 300, 110), 300)]
)
def test_a_small_class_spoils_no_other(sizes, common, caplog):
    x, labels = patch(sum(sizes), 20, 24), np.repeat(np.arange(len(sizes)), sizes)
    *large, small = idsam.dimension_by_class(x, labels).values()
    assert [each.num_samples for each in large] == [common] * len(large)
    assert small.num_samples == sizes[-1]
    assert f"Class {len(large)} has only {sizes[-1]} distinct rows" in caplog.text


def test_token_states_are_asked_about_and_take_a_layout():
    states = (patch(120, 3, 40) - 0.5).reshape(30, 4, 40)
    with pytest.raises(idsam.InputError, match="may hold token states"):
        idsam.intrinsic_dimension(states)
    points = {
        "tokens": states.reshape(120, 40),
        "pooled": states.mean(1),
        "features": states.reshape(30, -1),
    }
    for layout, rows in points.items():
        result = idsam.intrinsic_dimension(states, layout=layout)
        assert result.value == pytest.approx(idsam.intrinsic_dimension(rows).value)
    classes = idsam.dimension_by_class(states, np.arange(30) % 2, layout="tokens")
    assert classes[1].value == idsam.intrinsic_dimension(states[1::2].reshape(60, 40)).value


def test_the_estimator_keeps_scikit_learns_contract():
    results = check_estimator(idsam.DimensionEstimator(), on_skip=None)
    assert sum(each["status"] == "passed" for each in results) > 30
    assert idsam.DimensionEstimator().fit(patch(12)).result_.k == 11


def test_the_cache_knows_data_by_its_content(monkeypatch):
    searches, search = [], samples.search_rows
    monkeypatch.setattr(samples, "search_rows", lambda *a: searches.append(1) or search(*a))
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


def test_the_cache_knows_the_metric_and_the_reference():
    x, other = patch(features=6), patch(features=6)[::2] + 0.01
    variants = [{}, {"metric": "cosine"}, {"reference": other}, {"reference": other[:99]}]
    expected = [idsam.intrinsic_dimension(x, **each).value for each in variants]
    assert len(set(expected)) == len(variants)
    for _ in range(2):
        estimators = [clone(idsam.DimensionEstimator(cache_dir="c", **each)) for each in variants]
        assert [estimator.fit(x).dimension_ for estimator in estimators] == expected
    assert len(list(Path("c").rglob("*.npz"))) == len(variants)


@pytest.mark.parametrize("method", ["mle", "ess", "calibrated"])
def test_the_cosine_metric_measures_the_directions(method):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 4))
    directions = x / np.linalg.norm(x, axis=1, keepdims=True)
    stretched = np.concatenate([x, 0.3 * x[:25]]) * rng.lognormal(0, 2, (525, 1))
    result = idsam.intrinsic_dimension(stretched, method=method, metric="cosine")
    assert result.value == pytest.approx(idsam.intrinsic_dimension(directions, 20, method).value)
    assert (round(result.value), result.num_duplicates) == (3, 25)


def test_a_reference_supplies_the_neighbours():
    reference, x = patch(dimension=3, features=3), patch(50, 3, 3) + 0.01
    distances = np.sort(cdist(x, reference), axis=1)[:, :10]
    result = idsam.intrinsic_dimension(x, 10, reference=np.concatenate([reference] * 2))
    assert result.value == pytest.approx(pooled(distances))
    assert result.local.shape == (50,)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("method", ["mle", "tle", "calibrated"])
def test_a_row_is_no_neighbour_of_its_own_copy_in_the_reference(method, metric):
    x, options = patch(features=6), {"method": method, "metric": metric}
    alone = idsam.intrinsic_dimension(x, **options)
    against_itself = idsam.intrinsic_dimension(x, reference=x[::-1], **options)
    assert against_itself.value == pytest.approx(alone.value)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_the_interval_covers_the_estimators_mean(shape):
    rng, rows = np.random.default_rng(1), {5: [], 20: []}
    for _ in range(600):
        search = NearestNeighbors(n_neighbors=20).fit(SHAPES[shape].draw(rng, 1000))
        distances, indices = search.kneighbors()
        for k, found in rows.items():
            value = pooled(distances[:, :k])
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
    pope = pooled(brute_force(x, 5)[0], less=2)
    assert idsam.suggest_keep_prob(x.reshape(-1, 20, 20, 3)) == round(pope) / 12
    assert idsam.suggest_keep_prob(x.reshape(-1, 30, 40)) == pytest.approx(round(pope) / 36)
    assert "drops nearly every unit" in caplog.text
    with pytest.raises(ValueError, match="no probability"):
        idsam.suggest_keep_prob(patch())
