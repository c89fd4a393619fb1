import jax
import numpy as np
import pytest

import idsam
from tests.dimension.shapes import patch

X = patch(64, 3, 6).astype(np.float32)
value_and_grad = jax.jit(jax.value_and_grad(idsam.batch_dimension))


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-20, 0), (1e20, 0), (1, 100)])
def test_it_is_mle(scale, offset):
    x = X * np.float32(scale) + offset
    assert value_and_grad(x)[0] == pytest.approx(idsam.intrinsic_dimension(x).value, rel=1e-4)


def test_the_gradient_is_that_of_finite_differences():
    x, step = X.astype(float), 1e-7 * np.random.default_rng(0).normal(size=X.shape)
    above, below = (idsam.intrinsic_dimension(each).value for each in (x + step, x - step))
    assert np.sum(value_and_grad(X)[1] * step) == pytest.approx((above - below) / 2, rel=1e-2)


@pytest.mark.parametrize("num_distinct", [40, 10, 1])
def test_copies_count_once_and_leave_the_gradient_finite(num_distinct):
    value, gradient = value_and_grad(X[np.arange(64) % num_distinct])
    k = min(20, num_distinct - 1)
    assert value == pytest.approx(
        k and idsam.intrinsic_dimension(X[:num_distinct], k).value, rel=1e-4
    )
    assert np.isfinite(gradient).all()
    assert not gradient[num_distinct:].any()


def test_near_copies_leave_the_gradient_finite():
    x = np.concatenate([X[:32], np.nextafter(X[:32], np.float32(9))])
    value, gradient = value_and_grad(x)
    assert value == pytest.approx(idsam.intrinsic_dimension(x).value, rel=1e-3)
    assert np.isfinite(gradient).all()


def test_it_maps_over_batches_of_any_shape_and_type():
    batches = jax.numpy.array([patch(64, each, 6).reshape(64, 2, 3) for each in (1, 3)], "bfloat16")
    values = jax.jit(jax.vmap(lambda x: idsam.batch_dimension(x, k=8)))(batches)
    expected = [
        idsam.intrinsic_dimension(np.float32(each).reshape(64, 6), 8).value for each in batches
    ]
    assert values.tolist() == pytest.approx(expected, rel=1e-3)


def test_too_few_rows_are_refused():
    with pytest.raises(idsam.InputError, match="k=20 needs at least 21 rows"):
        idsam.batch_dimension(X[:20])
