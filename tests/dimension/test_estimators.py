import types

import numpy as np
import pytest
import skdim
from scipy import optimize, special
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.base import clone

import idsam
from idsam.dimension.estimators import METHODS, phd
from idsam.dimension.estimators.protocol import Fit, Traits
from idsam.dimension.neighbourhoods import find_neighbourhoods
from tests.dimension.shapes import patch
from tests.helpers import brute_force


def test_four_points_by_hand():
    line = [[0], [1], [3], [7]]
    sums = np.log([49 / 3, 36 / 2, 16 / 6, 49 / 24])
    assert idsam.intrinsic_dimension(line, 3).local[0] == pytest.approx(0.716, abs=5e-4)
    expected = {"mle": 2 / sums.mean(), "pope": 1 / sums.mean(), "levina_bickel": np.mean(2 / sums)}
    for method, value in expected.items():
        assert idsam.intrinsic_dimension(line, 3, method).value == pytest.approx(value)


@pytest.mark.parametrize("method", METHODS)
def test_a_flat_patch_has_two_dimensions(method):
    result = idsam.intrinsic_dimension(patch(2000, 2, 5), 40, method)
    assert result.value == pytest.approx(2, abs=0.2)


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
    assert idsam.intrinsic_dimension(patch(), k, "gride").value == pytest.approx(best, rel=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:skdim")
@pytest.mark.parametrize("k", [7, 20])
@pytest.mark.parametrize(
    ("method", "peer"),
    [("ess", skdim.id.ESS), ("tle", skdim.id.TLE), ("mom", skdim.id.MOM), ("mada", skdim.id.MADA)],
)
def test_local_estimates_agree_with_scikit_dimension(method, peer, k):
    x = np.sin(3 * patch(120, 5, 8))
    ours, theirs = idsam.intrinsic_dimension(x, k, method), peer().fit(x, n_neighbors=k)
    np.testing.assert_allclose(ours.local, theirs.dimension_pw_, rtol=1e-5)
    assert ours.value == pytest.approx(theirs.dimension_, rel=1e-5)


def test_phd_measures_minimum_spanning_trees():
    x, rng = patch(60), np.random.default_rng(0)
    subsets = np.array([rng.permutation(60)[:25] for _ in range(3)])
    expected = [minimum_spanning_tree(cdist(x[rows], x[rows])).sum() for rows in subsets]
    assert phd.tree_lengths(cdist(x, x), subsets) == pytest.approx(expected)


def test_phd_takes_neither_a_reference_nor_a_handful_of_points():
    with pytest.raises(idsam.InputError, match="phd measures one set"):
        idsam.intrinsic_dimension(patch(50), method="phd", reference=patch())
    with pytest.raises(idsam.InputError, match="at least 16 distinct points, but n=10"):
        idsam.intrinsic_dimension(patch(10), 3, "phd")


@pytest.mark.slow
def test_the_intervals_cover_the_estimators_means():
    searches = [find_neighbourhoods(patch(200, 4, 4, seed), 20) for seed in range(200)]
    for method in ("twonn", "gride", "mind", "phd"):
        results = [search.estimate(20, method) for search in searches]
        lows, highs = np.transpose([each.interval for each in results])
        mean = np.mean([each.value for each in results])
        assert 0.89 <= np.mean((lows < mean) & (mean < highs)) <= 0.995, method


def test_local_pca_agrees_with_scikit_dimension():
    x = np.sin(3 * patch(120, 5, 8))
    theirs = skdim.id.lPCA().fit_pw(x, n_neighbors=12).dimension_pw_
    assert len(set(theirs)) > 1
    np.testing.assert_array_equal(idsam.intrinsic_dimension(x, 12, "local_pca").local, theirs)


def test_mind_agrees_with_scikit_dimension_which_reads_one_neighbour_more():
    x = patch(features=6)
    theirs = skdim.id.MiND_ML(k=10).fit(x).dimension_
    assert idsam.intrinsic_dimension(x, 11, "mind").value == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_moving_turning_scaling_and_shuffling_change_nothing(method):
    rng, x = np.random.default_rng(0), patch(200, 4, 6)
    turn, order = np.linalg.qr(rng.normal(size=(8, 6)))[0].T, rng.permutation(200)
    before = idsam.intrinsic_dimension(x, method=method)
    after = idsam.intrinsic_dimension((x[order] @ turn + 50) * 1e-30, method=method)
    assert after.value == pytest.approx(before.value, rel=1e-6)
    np.testing.assert_allclose(after.local, before.local[order], rtol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_traits_are_true(method):
    traits, found = METHODS[method].TRAITS, find_neighbourhoods(patch(features=6), 20)
    fit = METHODS[method].fit(found.samples[0].nearest(traits.fixed_k or traits.smallest_k))
    assert 0 < fit.value < np.inf
    assert (fit.local is not None) == traits.is_local
    with pytest.raises(idsam.InputError, match=f"at least {traits.smallest_k}"):
        found.estimate(traits.smallest_k - 1, method)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"levina_bickel", "tle", "mom", "mada"}))
def test_a_far_outlier_changes_little_unless_local_values_are_unbounded(method):
    x = patch(features=6)
    clean = idsam.intrinsic_dimension(x, method=method).value
    x[5, 2] = 1e20
    assert idsam.intrinsic_dimension(x, method=method).value == pytest.approx(clean, rel=0.05)


def test_a_new_estimator_needs_only_a_line_in_the_table(monkeypatch, command):
    def fit(nearest):
        return Fit.mean_of(nearest.map_grams(np.linalg.matrix_rank))

    monkeypatch.setitem(METHODS, "rank", types.SimpleNamespace(TRAITS=Traits(), fit=fit))
    x = np.pad(patch(50, 3, 3), [(0, 0), (0, 2)])
    assert idsam.intrinsic_dimension(x, method="rank").value == 3
    np.save("x.npy", x)
    assert "rank 20 3.00" in " ".join(command("estimate", "x.npy", "--methods=all")[1].split())
