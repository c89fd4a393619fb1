import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import idsam


def descend(tx, w, loss, steps):
    state, path, gradient = tx.init(w), [], jax.grad(loss)
    for _ in range(steps):
        updates, state = tx.update(gradient(w), state, w, grad_fn=lambda w, _: gradient(w))
        path.append(w := optax.apply_updates(w, updates))
    return path, state


@pytest.mark.parametrize(
    ("rho", "path"), [(0, [0.9, 0.81, 0.729]), (0.05, [0.895, 0.8005, 0.71545])]
)
def test_steps_worked_out_by_hand(rho, path):
    tx = idsam.sam(optax.sgd(optax.constant_schedule(0.1)), rho)
    found, state = descend(tx, jnp.array(1.0), lambda w: w**2 / 2, 3)
    np.testing.assert_allclose(found, path, rtol=1e-6)
    assert optax.tree.get(state, "count") == 3


def test_one_norm_spans_all_parameters():
    # The gradient (3, 4) has length 5, so the ascent reaches (3.3, 4.4).
    w, tx = {"a": jnp.array(3.0), "b": jnp.array(4.0)}, idsam.sam(optax.sgd(0.1), 0.5)
    [after], _ = descend(tx, w, lambda w: (w["a"] ** 2 + w["b"] ** 2) / 2, 1)
    np.testing.assert_allclose([after["a"], after["b"]], [2.67, 3.56], rtol=1e-6)


def test_a_minimum_stays_put():
    [after], _ = descend(idsam.sam(optax.sgd(0.1), 0.05), jnp.zeros(3), lambda w: w @ w, 1)
    assert after.tolist() == [0, 0, 0]


def test_rho_zero_takes_no_second_pass():
    tx, w = idsam.sam(optax.sgd(1.0), 0), jnp.ones(2)
    updates, _ = tx.update(w, tx.init(w), w, grad_fn=lambda *_: pytest.fail("a second pass"))
    assert updates.tolist() == [-1, -1]


@pytest.mark.parametrize("rho", [-0.1, float("nan")])
def test_a_bad_rho(rho):
    with pytest.raises(ValueError, match=f"rho is {rho}"):
        idsam.sam(optax.sgd(1.0), rho)
