"""`precision=auto` follows the device once, and then stays with the work."""

import json
from pathlib import Path
from types import SimpleNamespace

import jax
import pytest

import idsam
from idsam.config.loading import settings_of
from idsam.runs import assembly

H100 = SimpleNamespace(platform="gpu", compute_capability="9.0")


def pretend(monkeypatch, device):
    monkeypatch.setattr(assembly, "jax", SimpleNamespace(local_devices=lambda: [device]))


@pytest.mark.parametrize(
    ("device", "expected"),
    [
        (None, "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="7.5"), "float32"),
        (SimpleNamespace(platform="gpu", compute_capability="8.0"), "bfloat16"),
        (SimpleNamespace(platform="gpu", compute_capability="12.0"), "bfloat16"),
        (SimpleNamespace(platform="tpu"), "bfloat16"),
    ],
)
def test_the_recipes_take_bfloat16_where_the_device_has_it(device, expected, monkeypatch):
    pretend(monkeypatch, device or jax.devices()[0])
    for name in (
        "cifar100_wrn",
        "svhn_wrn",
        "cifar10_pyramidnet",
        "imagenet_resnet152",
        "mnist_ensnet",
    ):
        settings = settings_of(idsam.load_config(name))
        assert (
            assembly.build_module(settings, assembly.choose_model(settings), 10).dtype == expected
        )


@pytest.mark.parametrize("first", ["float32", "auto"])
def test_a_run_stores_its_precision_and_keeps_it_on_another_device(first, tiny, monkeypatch):
    """Earlier releases' recipes said float32, and the same command now says auto."""
    expected = "bfloat16" if first == "auto" else first
    pretend(monkeypatch, H100)
    idsam.train(tiny({"precision": first, "max_steps": 1}), "run")
    pretend(monkeypatch, jax.devices()[0] if first == "auto" else H100)
    assert idsam.train(tiny({"precision": "auto", "max_steps": 2}), "run").steps == 2
    assert json.loads(Path("run/config.json").read_text())["precision"] == expected


def test_a_sweep_keeps_its_precision_on_another_device(tiny, monkeypatch):
    for device in (H100, jax.devices()[0]):
        pretend(monkeypatch, device)
        idsam.sweep(
            tiny({"precision": "auto"}), "sweep", vary={"sam.rho": [0, 0.1]}, plan_only=True
        )
        assert json.loads(Path("sweep/base_config.json").read_text())["precision"] == "bfloat16"
