import numpy as np
import pytest

from idsam.dimension.fill_values import fill_values_in


@pytest.mark.parametrize(
    ("value", "count"), [(-9999, 300), (-9999, 900), (999, 1), (-999.9, 2), (1e20, 1), (0, 50)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fill_value_is_found_with_its_place_and_count(value, count, dtype):
    x = np.random.default_rng(0).normal(100, 1, (1000, 4)).astype(dtype)
    x[:count, 2], x[-5:, 2] = value, np.nan
    assert fill_values_in(x) == [(value, 2, count)]


def test_one_at_each_end_and_one_beside_two_levels():
    x = np.random.default_rng(0).integers(0, (7, 2), (100, 2))
    x[0], x[1, 0] = -99, 9999
    assert sorted(fill_values_in(x)) == [(-99, 0, 1), (-99, 1, 1), (9999, 0, 1)]


def test_ordinary_data_has_none():
    rng, shape = np.random.default_rng(0), (2000, 50)
    is_present = rng.random(shape) < 0.002
    for x in (
        rng.standard_cauchy(shape),
        rng.lognormal(0, 3, shape),
        rng.integers(0, 100, shape),
        rng.integers(0, 2, shape),
        rng.zipf(2, shape) * is_present,
        rng.normal(5, 0.01, shape) * is_present,
        np.full(shape, -9999),
    ):
        assert fill_values_in(x) == []
