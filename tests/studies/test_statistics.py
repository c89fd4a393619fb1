import math

import numpy as np
import pytest
from scipy import stats

from idsam.studies.statistics import holm, mean_of


def test_agrees_with_scipy():
    values = np.random.default_rng(0).normal(1, 2, 7)
    ours, theirs = mean_of(values), stats.ttest_1samp(values, 0)
    assert ours.p_value == pytest.approx(theirs.pvalue)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))


def test_differences_that_are_equal_by_rounding_prove_nothing():
    assert not mean_of([0.001, 0.001], resolution=0.001).excludes_zero
    assert not mean_of([0.5]).excludes_zero


def test_holm_by_hand():
    found = holm([0.04, math.nan, 0.01, 0.03, 0.9])
    np.testing.assert_allclose(found, [0.09, math.nan, 0.04, 0.09, 0.9])
