import functools
import json
import re
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import idsam
from idsam.analysis import complexity
from idsam.config.fields import with_fields
from idsam.inference.trained import classifier_of
from idsam.models import MLP
from idsam.studies.complexity import pages, study
from idsam.studies.complexity.task import gaussians
from tests.helpers import stripes

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(12, 4, 4, 1)).astype(np.float32), np.arange(12) % 3
SMALL = {"num_seeds": 3, "widths": (10,), "sizes": (10, 200), "steps": 300, "control_epochs": 64}
SMALL |= {"surface_sizes": (10,), "learning_rate": 0.01, "data.test_size": 2000}


class Plain(nn.Module):
    """A model that knows nothing of idsam."""

    convolve: bool = False

    @nn.compact
    def __call__(self, x):
        x = nn.relu(nn.Conv(2, (2, 2))(x)) if self.convolve else x
        hidden = nn.relu(nn.Dense(5)(x.reshape(len(x), -1)))
        return nn.Dense(3)(hidden)


def initial(model):
    return model.init(jax.random.key(0), X)


def sharpness_by_hessian(model, variables):
    def loss(kernel, name):
        params = variables["params"] | {name: variables["params"][name] | {"kernel": kernel}}
        logits = model.apply({"params": params}, X)
        return optax.softmax_cross_entropy_with_integer_labels(logits, Y).mean()

    hessian, total = jax.jit(jax.hessian(loss), static_argnums=1), 0
    for name, layer in variables["params"].items():
        trace = np.trace(hessian(layer["kernel"], name).reshape(layer["kernel"].size, -1))
        total += np.sqrt(np.sum(layer["kernel"] ** 2) * trace)
    return total


def test_weight_norm_by_hand():
    layers = {"a": {"kernel": jnp.array([[3.0, 4.0]]), "bias": jnp.ones(2)}}
    assert idsam.weight_norm({"params": layers | {"b": {"kernel": jnp.ones((2, 2))}}}) == 7


def test_sharpness_is_exact_for_dense_nets_and_ignores_rescaling():
    model, variables = Plain(), initial(Plain())
    expected = pytest.approx((sharpness_by_hessian(model, variables), 0), rel=1e-4)
    assert idsam.sharpness(model, variables, X) == expected
    first, second = variables["params"].values()
    scaled = {
        "Dense_0": optax.tree.scale(7, first),
        "Dense_1": second | {"kernel": second["kernel"] / 7},
    }
    assert idsam.sharpness(model, {"params": scaled}, X) == expected


def test_sampled_sharpness_reports_its_error():
    model, variables = Plain(convolve=True), initial(Plain(convolve=True))
    values, errors = np.transpose(
        [idsam.sharpness(model, variables, X, seed=s) for s in range(100)]
    )
    assert values.mean() == pytest.approx(sharpness_by_hessian(model, variables), rel=0.04)
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)


@pytest.mark.parametrize("model", [Plain(), Plain(convolve=True)])
def test_sensitivity_against_the_jacobian(model):
    variables = initial(model)
    jacobians = jax.vmap(jax.jacobian(lambda x: nn.softmax(model.apply(variables, x[None]))))(X)
    expected = np.linalg.norm(jacobians.reshape(len(X), -1), axis=1).mean()
    assert idsam.sensitivity(model, variables, X) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("model", [Plain(), MLP(3, (5,))])
def test_neuron_loss_against_every_mask(model):
    variables = initial(Plain())
    first, second = variables["params"].values()
    hidden = np.maximum(X.reshape(12, -1) @ first["kernel"], 0)
    # Centred logits put the examples near the borders, where a lost unit changes the class.
    second["bias"] = -(hidden @ second["kernel"]).mean(axis=0)
    labels = np.argmax(hidden @ second["kernel"] + second["bias"], axis=1)
    masks = (np.arange(32)[:, None, None] >> np.arange(5)) & 1
    damaged = np.argmax(2 * masks * hidden @ second["kernel"] + second["bias"], axis=2)
    found = idsam.neuron_loss(model, variables, X, labels, samples=400)
    assert found == pytest.approx(float(np.mean(damaged != labels)), abs=0.02)
    assert found > 0.1


def test_the_measures_ask_an_accelerator_for_full_precision():
    model, variables = Plain(convolve=True), initial(Plain(convolve=True))
    for program in (
        complexity._exact_traces.lower(model, variables, X),
        complexity._sampled_traces.lower(model, variables, X, jax.random.key(0)),
        complexity._squared_slopes.lower(model, variables, X, 0),
    ):
        products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", program.as_text())
        assert {product.count("HIGHEST") for product in products} == {2}


def test_each_measure_of_a_run_is_taken_on_its_own_split(tiny, command):
    # Faint test images put the model in doubt, so every measure differs between the splits.
    (x, y), (x_test, y_test) = stripes(32), stripes(24, seed=1)
    x_test = x_test // 4 + 94
    np.savez("faint.npz", x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    dense = {"model.name": "mlp", "model.hidden": (4,), "data.source": "faint.npz"}
    idsam.train(tiny(dense), "run")
    found = json.loads(command("complexity", "--workdir=run")[1])

    trained = classifier_of(idsam.load_model("run"), 1)
    net = trained.model, trained.variables
    train, test = ((each - x.mean((0, 1, 2))) / x.std((0, 1, 2)) for each in (x, x_test))
    assert found["weight_norm"] == pytest.approx(idsam.weight_norm(trained.variables))
    for name, measure, right, wrong in (
        ("sharpness", lambda x, _: idsam.sharpness(*net, x).value, (train, y), (test, y_test)),
        ("sensitivity", lambda x, _: idsam.sensitivity(*net, x), (test, y_test), (train, y)),
        ("neuron_loss", functools.partial(idsam.neuron_loss, *net), (test, y_test), (train, y)),
    ):
        assert found[name] == pytest.approx(measure(*right), rel=1e-3), name
        assert found[name] != pytest.approx(measure(*wrong), rel=1e-2), name


def test_a_convolutional_run_gets_the_error_of_its_sharpness(tiny):
    idsam.train(tiny(), "run")
    found = idsam.measure_run("run")
    assert 0 < found.sharpness_error < found.sharpness / 5


def test_the_best_accuracy_is_what_the_best_rule_gets():
    task = gaussians(idsam.load_config("gaussian_mlp"), 10, 1)
    assert task.best_accuracy == pytest.approx(0.8413, abs=1e-4)
    found = np.mean((task.test_inputs.sum(axis=1) > 0) == task.test_labels)
    assert found == pytest.approx(0.8413, abs=0.008)


def test_the_study_learns_and_resumes(monkeypatch):
    config = with_fields(idsam.load_config("gaussian_mlp"), SMALL)
    result = idsam.complexity_study(config, "study")
    few, many, control = result["cells"]
    assert [(c["size"], c["steps"]) for c in (few, many, control)] == [
        (10, 300),
        (200, 300),
        (200, 400),
    ]
    assert few["plain"]["train_accuracy"] == [1, 1, 1]
    assert np.mean(few["plain"]["test_accuracy"]) < np.mean(many["dropout"]["test_accuracy"]) < 0.86
    assert many["plain"] != many["dropout"]
    assert len(list(Path("study/figures").glob("*.png"))) == 11

    Path("study/cells/main,width=10,size=200.json").unlink()
    trained, train = [], study.train_nets
    monkeypatch.setattr(study, "train_nets", lambda *a: trained.append(a[2]) or train(*a))
    monkeypatch.setattr(study, "write_study_page", lambda *_: None)
    assert idsam.complexity_study(config, "study") == result
    assert trained == [200]
    with pytest.raises(ValueError, match="steps was 300"):
        idsam.complexity_study(with_fields(config, {"steps": 5}), "study")


@pytest.mark.slow
def test_the_study_takes_a_users_data(command):
    labels = np.repeat(["a", "b", "c"], 40)
    np.savez(
        "own.npz", x=RNG.normal(size=(120, 3)) + 9 * np.repeat(np.eye(3), 40, axis=0), y=labels
    )
    fields = SMALL | {"data.source": "own.npz", "control_epochs": 0}
    flags = [f"--config.{name}={value}" for name, value in fields.items()]
    assert command("complexity", "--config=gaussian_mlp", "--workdir=study", *flags)[0] == 0
    cells = json.loads(Path("study/result.json").read_text())["cells"]
    assert [cell["size"] for cell in cells] == [10, 96]
    assert cells[1]["plain"]["test_accuracy"] == [1, 1, 1]


@pytest.mark.parametrize(("test_size", "claim"), [(24, "helped nowhere"), (2400, "helped at 10")])
def test_equal_gains_of_one_example_are_no_certainty(test_size, claim):
    plain = np.array([12, 15, 18]) / 24
    cell = {"kind": "main", "width": 4, "size": 10}
    cell |= {"plain": {"test_accuracy": plain}, "dropout": {"test_accuracy": plain + 1 / 24}}
    result = {"config": {"num_seeds": 3, "widths": [4]}, "test_size": test_size, "cells": [cell]}
    assert claim in pages.summary(result)[1]
