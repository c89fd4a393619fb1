import json
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import idsam
from idsam.analysis import layers
from idsam.inference import probes
from idsam.models import MLP, EnsNet, PyramidNet, ResNet, WideResNet
from idsam.models.named_layers import layer_outputs
from idsam.models.variables import init_variables
from tests.dimension.shapes import patch
from tests.helpers import stripes
from tests.published import write_resnet


class Funnel(nn.Module):
    """Linear layers, so each one's dimension is the least width so far. The last is dead."""

    @nn.compact
    def __call__(self, x):
        for name, width in (("wide", 300), ("narrow", 2), ("again", 40)):
            x = nn.Dense(width, name=name, kernel_init=nn.initializers.orthogonal())(x)
        return nn.Dense(3, name="dead", kernel_init=nn.initializers.zeros)(x)


@pytest.fixture(scope="module")
def funnel():
    x = np.random.default_rng(0).normal(size=(800, 5)).astype(np.float32)
    return x, Funnel().init(jax.random.key(0), x)


def test_the_layers_of_a_users_module_have_their_known_dimensions(funnel, caplog):
    x, variables = funnel
    found = idsam.layer_dimensions(Funnel(), x, variables=variables)
    assert [layer.name for layer in found] == ["input", "wide", "narrow", "again", "dead"]
    assert [layer.num_values for layer in found] == [5, 300, 2, 40, 3]
    assert [layer.mle for layer in found[:4]] == pytest.approx([5, 5, 2, 2], rel=0.1)
    assert found[0].mle_interval == idsam.intrinsic_dimension(x).interval
    assert [layer.calibrated for layer in found[:4]] == pytest.approx([5, 5, 2, 2], rel=0.1)
    assert found[4].mle is found[4].calibrated is None
    assert "The layer dead has no dimension" in caplog.text


def test_activations_by_name_and_from_files(command):
    noise = np.random.default_rng(0).normal(0, 0.01, (300, 60))
    arrays = {
        "layer2": patch(300, 5, 60).reshape(300, 3, 4, 5),
        "layer10": patch(300, 2, 60) + noise,
    }
    found = idsam.layer_dimensions(arrays)
    assert [layer.calibrated for layer in found] == pytest.approx([5, 2], rel=0.1)
    assert found[1].scales == idsam.intrinsic_dimension(arrays["layer10"], 20, "calibrated").scales
    arrays |= {"labels": np.arange(300), "input_ids": np.ones((300, 7), int)}
    np.savez_compressed("a.npz", **arrays)
    save_file(arrays, "a.safetensors")
    for file in ("a.npz", "a.safetensors"):
        listed = json.loads(command("layers", file, "--json")[1])["layers"]
        assert [(each["name"], each["calibrated"]) for each in listed] == [
            (layer.name, layer.calibrated) for layer in found
        ]
    [tokens] = idsam.layer_dimensions({"a": patch(300, 2, 6).reshape(30, 10, 6)}, layout="tokens")
    assert (tokens.num_samples, round(tokens.calibrated)) == (300, 2)


def test_padding_is_left_out_by_the_attention_mask(command):
    rng = np.random.default_rng(0)
    states = patch(600, 3, 8).reshape(100, 6, 8)
    mask = np.arange(6) < rng.integers(1, 7, (100, 1))
    padded = np.where(mask[..., None], states, rng.normal(size=states.shape))
    means = np.array([each[kept].mean(axis=0) for each, kept in zip(states, mask, strict=True)])
    np.savez("a.npz", h=padded, attention_mask=mask.astype(np.float32))
    for layout, points in ((None, means), ("pooled", means), ("tokens", states[mask])):
        expected = pytest.approx(idsam.intrinsic_dimension(points).value)
        flags = [f"--layout={layout}"] * bool(layout)
        [layer] = json.loads(command("layers", "a.npz", "--json", "--methods=mle", *flags)[1])[
            "layers"
        ]
        assert layer["mle"] == expected
        if layout:
            assert idsam.estimate("a.npz", key="h", layout=layout).estimates[-1].mle == expected
        options = {"layout": layout, "attention_mask": mask}
        assert idsam.layer_dimensions([padded], methods="mle", **options)[0].mle == expected
        assert idsam.intrinsic_dimension(padded, **options).value == expected
    with pytest.raises(idsam.InputError, match=r"the attention mask \(100, 5\)"):
        idsam.layer_dimensions([padded], attention_mask=mask[:, 1:])


def test_layers_take_the_methods_metric_local_values_and_warnings_of_estimate(command):
    x = patch(100, 3, 6)
    close = np.repeat(x[:50], 2, axis=0) + 1e-6 * patch(100, 6, 6)
    np.savez("a.npz", plain=x, close=close)
    flags = "--methods=gride,tle", "--metric=cosine", "--local=local.csv", "--plot=a.svg"
    _, out, err = command("layers", "a.npz", "--json", *flags)
    first, second = json.loads(out)["layers"]
    gride, tle = (idsam.intrinsic_dimension(x, 20, m, metric="cosine") for m in ("gride", "tle"))
    assert first["methods"][0] == {
        "method": "gride",
        "k": 20,
        "value": gride.value,
        "interval": list(gride.interval),
    }
    assert first["calibrated"] is first["near_copies"] is None
    assert second["near_copies"]["num_points"] == 100
    assert "The layer close: 100 points have near-copies" in err
    local = pd.read_csv("local.csv")
    assert list(local) == ["layer", "example", "local_dimension", "tle", "neighbour_distance"]
    np.testing.assert_allclose(local["tle"][local["layer"] == "plain"], tle.local)


def test_the_figure_has_each_layers_error_bar():
    found = idsam.layer_dimensions([patch(100, 2), patch(100, 4)], methods=["twonn", "mle"])
    figure = idsam.layers_figure(found)
    assert [axes.get_title() for axes in figure.axes] == ["twonn", "mle, k = 20"]
    bars = np.array(figure.axes[0].collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(bars, [layer.twonn_interval for layer in found])


def test_local_values_are_at_the_rows_of_the_source(funnel):
    x, variables = funnel
    found = idsam.layer_dimensions(Funnel(), x, variables=variables, methods="mle", max_samples=60)
    # An orthogonal layer keeps every distance.
    np.testing.assert_allclose(*(each.methods["mle"].local for each in found[:2]), rtol=1e-3)


@pytest.mark.slow  # NNX does not import beside every JAX release.
def test_an_nnx_model_is_measured_and_left_as_it_was(funnel):
    from flax import nnx

    class Net(nnx.Module):
        def __init__(self, rngs):
            self.wide = nnx.Sequential(nnx.Linear(5, 30, rngs=rngs), nnx.tanh)
            self.dropout, self.narrow = nnx.Dropout(0.5, rngs=rngs), nnx.Linear(30, 2, rngs=rngs)

        def __call__(self, x):
            return self.narrow(self.dropout(self.wide(x)))

    x, net = funnel[0], Net(nnx.Rngs(0))
    found = idsam.layer_dimensions(net, x, methods="mle")
    assert [layer.name for layer in found] == ["input", "wide", "narrow"]
    expected = [
        idsam.intrinsic_dimension(each).value for each in (net.wide(x), net.narrow(net.wide(x)))
    ]
    assert [layer.mle for layer in found[1:]] == pytest.approx(expected, rel=1e-3)
    assert (type(net.narrow), net.dropout.deterministic) == (nnx.Linear, False)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"fc.weight": np.eye(30)}, "holds a model's weights"),
        ({"y": np.arange(30)}, "There are no activations"),
        ({"h": np.full((30, 2), np.nan)}, "The layer h: Row 0"),
    ],
)
def test_a_file_without_sound_activations_is_refused(command, arrays, message):
    np.savez("a.npz", **arrays)
    status, _, err = command("layers", "a.npz")
    assert (status, message in err) == (1, True)


def test_a_small_budget_takes_more_passes_to_the_same_result(funnel, monkeypatch):
    x, variables = funnel
    probe = probes.open_probe(Funnel(), x, probes.ReadOptions(), variables=variables)
    rows, passes, outputs = np.arange(800), [], probes.Probe.outputs
    whole = dict(layers._outputs(probe, rows, budget=10**9))
    monkeypatch.setattr(probes.Probe, "outputs", lambda *a: passes.append(a[1]) or outputs(*a))
    parts = dict(layers._outputs(probe, rows, budget=4 * 800 * 42))
    assert passes == [["wide"], ["narrow", "again"], ["dead"]]
    assert isinstance(parts["wide"], np.memmap)
    for name, values in whole.items():
        np.testing.assert_allclose(parts[name], values, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (WideResNet(3, 10, 1), "stem stage1 stage2 stage3 features logits"),
        (PyramidNet(3, 11, 8), "stem stage1 stage2 stage3 features logits"),
        (ResNet(3, 50), "stem stage1 stage2 stage3 stage4 features logits"),
        (EnsNet(3, 0.01, 4), "conv1 conv2 conv3 conv4 conv5 features"),
        (MLP(3, (4, 4)), "hidden1 features logits"),
    ],
)
def test_every_shipped_model_names_its_layers(model, names):
    found = []

    def trace(key):
        variables = init_variables(model, key, (8, 8, 3))
        found.extend(layer_outputs(model, variables, np.zeros((2, 8, 8, 3), np.float32)))

    jax.eval_shape(trace, jax.random.key(0))
    assert found == names.split()


def test_the_command_takes_a_published_model(command, stripes_file):
    write_resnet("tiny")
    status, out, err = command("layers", "tiny", stripes_file, "--json", "--plot=layers.png")
    assert status == 0, err
    found = {layer["name"]: layer for layer in json.loads(out)["layers"]}
    assert list(found) == ["input", "stem", "stage1", "stage2", "features"]
    assert Path("layers.png").read_bytes().startswith(b"\x89PNG")
    assert command("estimate", stripes_file, "--features=tiny", "--save-features=x.npz")[0] == 0
    saved = np.load("x.npz")
    assert saved["y"].tolist() == stripes(64)[1].tolist()
    expected = idsam.intrinsic_dimension(saved["x"]).value
    assert found["features"]["mle"] == pytest.approx(expected, rel=1e-3)


def test_the_command_takes_a_run_and_its_file(command, tiny, stripes_file):
    idsam.train(tiny({"max_steps": 1}), "run")
    idsam.export("run", "model.safetensors")
    status, out, err = command("layers", "run", stripes_file)
    assert status == 0, err
    assert [line.split()[0] for line in out.splitlines() if line.count(" to ") and "." in line] == [
        *("input", "Conv_0", "BatchNorm_0", "Dense_0")
    ]
    assert command("layers", "model.safetensors", stripes_file, "--allow-code")[1] == out
