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


def test_an_update_without_the_params_or_grad_fn_says_so():
    tx, w = idsam.sam(optax.sgd(1.0)), jnp.ones(2)
    for given in ({"params": w}, {"grad_fn": lambda w, i: w}):
        with pytest.raises(ValueError, match="needs the params and a grad_fn"):
            tx.update(w, tx.init(w), **given)


def test_a_schedule_of_rho_by_hand():
    tx = idsam.sam(optax.sgd(0.1), lambda step: 0.1 * step)
    found, _ = descend(tx, jnp.array(1.0), lambda w: w**2 / 2, 3)
    np.testing.assert_allclose(found, [0.9, 0.8, 0.7], rtol=1e-6)


@pytest.mark.parametrize("wrap", [jax.jit, lambda step: step])
@pytest.mark.parametrize("make", [idsam.sam, optax.inject_hyperparams(idsam.sam)])
def test_one_step_in_three_ascends_and_the_others_take_no_second_pass(wrap, make):
    tx, w, passes, path = make(optax.sgd(0.1), rho=0.5, every=3), jnp.array(1.0), [], []

    def gradient(at, _):
        jax.debug.callback(passes.append, at)
        return at

    step, state = wrap(lambda w, state: tx.update(w, state, w, grad_fn=gradient)), tx.init(w)
    for _ in range(5):
        updates, state = step(w, state)
        path.append(w := w + updates)
    np.testing.assert_allclose(path, [0.85, 0.765, 0.6885, 0.56965, 0.512685], rtol=1e-6)
    jax.effects_barrier()
    np.testing.assert_allclose(passes, [1.5, 1.1885], rtol=1e-6)


@pytest.mark.parametrize("every", [0, 1.5])
def test_a_bad_every(every):
    with pytest.raises(ValueError, match=f"every is {every}"):
        idsam.sam(optax.sgd(1.0), every=every)


@pytest.mark.parametrize("own", [0, 0.05])
def test_a_rho_for_one_step(own):
    tx, w = idsam.sam(optax.sgd(0.1), own), jnp.array(1.0)
    updates, _ = tx.update(w, tx.init(w), w, grad_fn=lambda at, _: at, rho=0.5)
    assert updates == pytest.approx(-0.15)


def test_asam_by_hand():
    # T is (2, 1) and g is (1.5, 4), so |Tg| is 5, and the ascent is 0.5 * (6, 4) / 5.
    w = {"kernel": jnp.array(-1.99), "bias": jnp.array(7.0)}
    gradient, seen = {"kernel": jnp.array(1.5), "bias": jnp.array(4.0)}, []
    tx = idsam.sam(optax.sgd(0.1), 0.5, adaptive=True)
    tx.update(gradient, tx.init(w), w, grad_fn=lambda at, _: seen.append(at) or gradient)
    np.testing.assert_allclose([seen[0]["kernel"], seen[0]["bias"]], [-1.39, 7.4], rtol=1e-6)


def test_the_config_field_turns_asam_on(tiny):
    plain, adaptive = (
        idsam.train(tiny({"sam.adaptive": each, "max_steps": 2}), f"run{each}")
        for each in (False, True)
    )
    assert plain.test_loss != adaptive.test_loss


@pytest.mark.parametrize("rho", [0, 0.05])
def test_extra_arguments_reach_the_optimiser(rho):
    plateau = optax.contrib.reduce_on_plateau(factor=0.5, patience=1)
    tx, w = idsam.sam(optax.chain(optax.sgd(1.0), plateau), rho), jnp.array(1.0)
    state = tx.init(w)
    for _ in range(2):
        updates, state = tx.update(w, state, w, grad_fn=lambda *_: w, value=1.0)
    assert updates == -0.5


@pytest.mark.parametrize("wrap", [jax.jit, lambda update: update])
def test_an_injected_rho_may_start_from_zero(wrap):
    tx = optax.inject_hyperparams(idsam.sam)(optax.sgd(0.1), rho=lambda step: 0.1 * step)
    step = wrap(lambda w, state: tx.update(w, state, w, grad_fn=lambda at, _: at))
    w = jnp.array(1.0)
    state = tx.init(w)
    for _ in range(3):
        updates, state = step(w, state)
        w += updates
    assert w == pytest.approx(0.7)


def test_accumulation_and_frozen_parameters():
    frozen = optax.selective_transform(optax.sgd(0.1), freeze_mask={"a": False, "b": True})
    tx, w = idsam.sam(optax.MultiSteps(frozen, 2), 0.5), {"a": jnp.array(3.0), "b": jnp.array(4.0)}
    path, _ = descend(tx, w, lambda w: (w["a"] ** 2 + jax.lax.stop_gradient(w["b"]) ** 2) / 2, 2)
    np.testing.assert_allclose([[each["a"], each["b"]] for each in path], [[3, 4], [2.65, 4]])


def test_the_state_is_that_of_the_first_release():
    w, base = jnp.ones(2), optax.adam(0.1)
    released = optax.contrib.sam(base, optax.stateless(lambda g, _: g), opaque_mode=True).init(w)
    _, state = idsam.sam(base).update(w, released, w, grad_fn=lambda at, _: at)
    for ours in (idsam.sam(base).init(w), state):
        assert jax.tree.structure(ours) == jax.tree.structure(released)
