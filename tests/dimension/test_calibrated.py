import numpy as np
import pytest

import idsam
from experiments.calibration import simulate
from idsam.dimension.calibration.network import predict, shipped_calibration
from idsam.dimension.trust import Z_95
from tests.dimension.shapes import patch


def calibrated(x, **options):
    return idsam.intrinsic_dimension(x, method="calibrated", **options)


def padded(x):
    """Constant features lift the ceiling that the number of features sets, and nothing else."""
    return np.pad(x, [(0, 0), (0, 128 - x.shape[1])])


def ratings(levels, columns):
    return np.random.default_rng(0).integers(1, levels + 1, (3000, columns))


@pytest.mark.parametrize("dimension", [15, 40, 90])
@pytest.mark.parametrize("draw", ["random", "standard_normal"])
def test_the_bias_of_mle_is_gone(draw, dimension):
    x = padded(getattr(np.random.default_rng(0), draw)((1000, dimension)))
    result = calibrated(x)
    assert idsam.intrinsic_dimension(x).value < 0.85 * dimension
    assert result.value == pytest.approx(dimension, rel=0.08)
    assert 0.7 * dimension < result.interval[0] < dimension < result.interval[1] < 1.4 * dimension


def test_it_never_exceeds_the_number_of_features():
    results = [calibrated(patch(200, 6, 6, seed)) for seed in range(6)]
    assert max(each.value for each in results) == max(each.interval[1] for each in results) == 6


def test_k_is_ignored_and_too_few_points_are_refused():
    x = patch(features=6)
    assert calibrated(x, k=5).value == calibrated(x, k=40).value
    with pytest.raises(idsam.InputError, match="at least 21 distinct points, but n=15"):
        calibrated(x[:15], k=5)


@pytest.mark.parametrize(("levels", "columns"), [(7, 4), (5, 6), (30, 2)])
def test_ties_get_a_warning_whose_remedies_work(levels, columns, caplog):
    x = np.pad(ratings(levels, columns), [(0, 0), (0, 2)])
    assert calibrated(x).value == pytest.approx(columns, rel=0.15)
    noise = np.random.default_rng(1).random(x.shape) * (x > 0)
    assert idsam.intrinsic_dimension(x + noise).value == pytest.approx(columns, rel=0.15)
    assert "ties" not in caplog.text
    idsam.intrinsic_dimension(x)
    assert "are ties" in caplog.text


def test_the_simulations_summarise_as_the_library_does():
    x = patch(200, 3, 8)
    summary = simulate.summary_of(x)
    log_factor, _ = predict(shipped_calibration(), summary.statistics)
    assert calibrated(x).value == pytest.approx(summary.by_angles * np.exp(log_factor))


@pytest.mark.slow
def test_the_shipped_weights_fit_fresh_simulations():
    fresh = simulate.simulate_batch(seed=10_000)
    log_factors, errors = predict(shipped_calibration(), fresh.statistics)
    misses = np.abs(np.log(fresh.by_angles / fresh.dimensions) + log_factors)
    assert misses.mean() < 0.09
    assert 0.9 < np.mean(misses < Z_95 * errors) < 0.99
