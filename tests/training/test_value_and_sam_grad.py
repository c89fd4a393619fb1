"""With the loss |w|^2 / 2 the gradient is w, so SAM's is w + rho * w / |w|."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax.training.train_state import TrainState
from jax.sharding import Mesh, PartitionSpec

import idsam
from tests.helpers import python

W = np.float32([3, 4])
SAM_GRADIENT = np.float32([3.3, 4.4])  # At a rho of 0.5.


def loss(w, centre=0.0):
    return optax.tree.norm(jax.tree.map(lambda each: each - centre, w), squared=True) / 2


def test_the_value_and_the_aux_are_from_before_the_ascent():
    def with_aux(w, centre, *, scale):
        return scale * loss(w, centre), w

    gradient = idsam.value_and_sam_grad(with_aux, 0.5, has_aux=True)
    (value, aux), grads = gradient(W + 1, 1.0, scale=2.0)
    assert (value, aux.tolist()) == (pytest.approx(25), [4, 5])
    np.testing.assert_allclose(grads, 2 * SAM_GRADIENT, rtol=1e-6)


@pytest.mark.parametrize(
    ("tx", "steps", "expected"),
    [
        (optax.chain(optax.clip_by_global_norm(0.01), optax.sgd(1.0)), 1, W - [0.006, 0.008]),
        (optax.chain(optax.add_decayed_weights(0.1), optax.sgd(1.0)), 1, 0.9 * W - SAM_GRADIENT),
        (optax.MultiSteps(optax.sgd(1.0), 2).gradient_transformation(), 2, W - SAM_GRADIENT),
    ],
    ids=["clipping", "decay", "accumulation"],
)
def test_any_chain_and_flaxs_train_state_take_it_as_it_is(tx, steps, expected):
    state = TrainState.create(apply_fn=None, params={"w": W}, tx=tx)
    for _ in range(steps):
        state = state.apply_gradients(grads=idsam.value_and_sam_grad(loss, 0.5)(state.params)[1])
    np.testing.assert_allclose(state.params["w"], expected, rtol=1e-5)


def test_a_traced_rho_compiles_once_and_a_plain_zero_takes_one_pass():
    passes = []

    def counted(w):
        passes.append(w)
        return loss(w)

    at_rho = jax.jit(lambda rho: idsam.value_and_sam_grad(counted, rho)(W)[1])
    np.testing.assert_allclose([at_rho(0.5), at_rho(0.0)], [SAM_GRADIENT, W], rtol=1e-6)
    assert len(passes) == 2
    np.testing.assert_allclose(idsam.value_and_sam_grad(counted, 0)(W)[1], W)
    assert len(passes) == 3


def test_asam_by_hand():
    # T is (2, 1) and g is (1.99, 2), so the ascent is rho * T * Tg / |Tg|.
    w = {"kernel": jnp.array(1.99), "bias": jnp.array(2.0)}
    _, grads = idsam.value_and_sam_grad(loss, 0.5, adaptive=True)(w)
    expected = np.array([1.99, 2]) + 0.5 * np.array([2 * 3.98, 2]) / np.hypot(3.98, 2)
    np.testing.assert_allclose([grads["kernel"], grads["bias"]], expected, rtol=1e-6)


@pytest.mark.parametrize("rho", [-0.1, float("inf"), optax.constant_schedule(0.1)])
def test_a_bad_rho(rho):
    with pytest.raises(idsam.InputError, match="rho is "):
        idsam.value_and_sam_grad(loss, rho)


def check_replicas(mapped):
    """The second replica's gradient is (0, 1), so its own ascent gives (0, 1.5)."""
    gradient = idsam.value_and_sam_grad(loss, 0.5, axis_name="replicas")
    values, grads = mapped(gradient)(W, np.float32([0, 3]))
    np.testing.assert_allclose(values, [12.5, 0.5], rtol=1e-6)
    np.testing.assert_allclose(grads, [(SAM_GRADIENT + np.array([0, 1.5])) / 2] * 2, rtol=1e-6)


def check_on_two_devices():
    def by_shard_map(gradient):
        def one(w, centre):
            return jax.tree.map(lambda each: each[None], gradient(w, centre[0]))

        mesh, each = Mesh(jax.devices(), "replicas"), PartitionSpec("replicas")
        return jax.shard_map(one, mesh=mesh, in_specs=(PartitionSpec(), each), out_specs=each)

    check_replicas(by_shard_map)
    check_replicas(lambda gradient: jax.pmap(gradient, "replicas", in_axes=(None, 0)))


def test_replicas_ascend_on_their_own_and_agree_on_the_gradient():
    check_replicas(lambda gradient: jax.vmap(gradient, (None, 0), axis_name="replicas"))


@pytest.mark.slow
def test_they_do_so_on_several_devices():
    code = "from tests.training.test_value_and_sam_grad import *; check_on_two_devices()"
    assert python("-c", code, JAX_NUM_CPU_DEVICES=2).returncode == 0
