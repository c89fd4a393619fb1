"""The real pretrained models, against PyTorch and against the classes of real photos."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.numpy import load_file

from idsam.data.images.decoding import decode
from idsam.models.pretrained.backbone import find_backbone
from tests.published import PROCESSOR

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    pytest.importorskip("transformers")
    module = pytest.importorskip("torch")
    with module.inference_mode():
        yield module


@pytest.fixture
def photos():
    if "IDSAM_TEST_PHOTOS" not in os.environ:
        pytest.skip("IDSAM_TEST_PHOTOS must name a folder of ImageNet photos")
    return Path(os.environ["IDSAM_TEST_PHOTOS"])


def as_timm_prepares(picture):
    """The published config: a short side of 224 / 0.95, and ImageNet's statistics."""
    scale = math.floor(224 / 0.95) / min(picture.size)
    scaled = picture.resize([int(side * scale + 1e-9) for side in picture.size], Image.BICUBIC)
    left, top = (round((side - 224) / 2) for side in scaled.size)
    pixels = np.asarray(scaled)[top : top + 224, left : left + 224] / 255
    return ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


@pytest.mark.parametrize(
    "name",
    [
        "timm/resnet18.a1_in1k",
        "timm/resnet50.a1_in1k",
        "microsoft/resnet-50",
        "facebook/dinov2-small",
    ],
)
def test_features_are_those_of_pytorch(name, photos, torch, command):
    import transformers

    from benchmarks.torch_features import torch_features

    assert command("estimate", photos, f"--features={name}", "--save-features=x.npz")[0] == 0
    ours, names = np.load("x.npz")["x"], np.load("x.npz")["names"]
    pictures = [decode(photos / each, each).convert("RGB") for each in names]
    if name.startswith("timm/"):
        images = torch.tensor(np.array(list(map(as_timm_prepares, pictures)), np.float32))
        head = load_file(hf_hub_download(name, "model.safetensors"))
        classes = (ours @ head["fc.weight"].T + head["fc.bias"]).argmax(axis=1)
        # ImageNet's classes are in the order of the numbers that the files' names begin with.
        assert classes[0] == 0
        assert np.mean(np.diff(classes) > 0) > 0.8
    else:
        kind = "Bit" if "dinov2" in name else "ConvNext"
        processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(name)
        images = processor(pictures, return_tensors="pt")["pixel_values"]
    np.testing.assert_allclose(ours, torch_features(name)(images).numpy(), rtol=0, atol=1e-3)


@pytest.mark.parametrize("family", ["basic", "swiglu"])
def test_the_other_sizes_of_the_families(family, torch):
    import transformers

    torch.manual_seed(0)
    if family == "basic":
        config = transformers.ResNetConfig(layer_type="basic", depths=[1, 2], hidden_sizes=[64, 80])
    else:
        sizes = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3}
        config = transformers.Dinov2Config(**sizes, use_swiglu_ffn=True, initializer_range=0.2)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained("saved")
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 42}, **PROCESSOR).save_pretrained(
        "saved"
    )
    backbone, images = find_backbone("saved"), torch.randn(2, 3, 42, 42)
    ours = backbone.trunk().apply(backbone.weights(), images.permute(0, 2, 3, 1).numpy())
    np.testing.assert_allclose(ours, model(images).pooler_output.flatten(1).numpy(), atol=1e-4)
