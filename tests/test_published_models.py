"""The real pretrained models, against transformers and timm."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from idsam import InputError
from idsam.data.images.decoding import decode
from idsam.models.pretrained.backbone import find_backbone
from tests.helpers import ROOT, python
from tests.published import PROCESSOR, write_resnet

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


@pytest.mark.parametrize("name", ["microsoft/resnet-50", "facebook/dinov2-small"])
def test_features_are_those_of_transformers(name, photos, torch, command):
    import transformers

    assert command("estimate", photos, f"--features={name}", "--save-features=x.npz")[0] == 0
    ours, names = np.load("x.npz")["x"], np.load("x.npz")["names"]
    pictures = [decode(photos / each, each).convert("RGB") for each in names]
    kind = "Bit" if "dinov2" in name else "ConvNext"
    processor = getattr(transformers, f"{kind}ImageProcessorPil").from_pretrained(name)
    images = processor(pictures, return_tensors="pt")["pixel_values"]
    theirs = transformers.AutoModel.from_pretrained(name).eval()(images).pooler_output.flatten(1)
    np.testing.assert_allclose(ours, theirs.numpy(), rtol=0, atol=1e-3)


def test_features_are_those_of_timm(photos, command):
    if "IDSAM_TEST_TIMM" not in os.environ:
        pytest.skip("IDSAM_TEST_TIMM must name a folder with timm and torchvision")
    Path("photos").mkdir()
    for file in sorted(photos.iterdir())[:8]:
        decode(file, file.name).convert("RGB").save(f"photos/{file.stem}.png")
    published = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
    python(ROOT / "tests/timm_oracle.py", *published, PYTHONPATH=os.environ["IDSAM_TEST_TIMM"])
    theirs = np.load("timm.npz")
    for name in [*published, "squashed"]:
        assert command("estimate", "photos", f"--features={name}", "--save-features=x.npy")[0] == 0
        np.testing.assert_allclose(np.load("x.npy"), theirs[name], rtol=0, atol=1e-3)
    variants = sorted(Path("variants").iterdir())
    assert len(variants) == 6
    for folder in variants:
        with pytest.raises(InputError, match="cannot compute"):
            find_backbone(str(folder))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ConvNext", {"size": {"shortest_edge": 384}, "do_normalize": False}),
        ("ConvNext", {"size": {"shortest_edge": 32}, "do_rescale": False}),
        ("Bit", {"size": {"height": 40, "width": 40}, "crop_size": 33, "rescale_factor": 0.01}),
        ("Bit", {"size": {"shortest_edge": 40}, "crop_size": 33}),
        ("ViT", {"size": {"height": 40, "width": 40}}),
    ],
)
def test_pictures_are_prepared_as_transformers_prepares_them(kind, options):
    transformers = pytest.importorskip("transformers")
    theirs = getattr(transformers, f"{kind}ImageProcessorPil")(**PROCESSOR, **options)
    theirs.save_pretrained(write_resnet("saved"))
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (61, 90, 3), np.uint8))
    ours = find_backbone("saved")
    pixels = (np.asarray(ours.framing(picture)) / 255 - ours.mean) / ours.std
    expected = np.asarray(theirs(picture)["pixel_values"][0]).transpose(1, 2, 0)
    np.testing.assert_allclose(pixels, expected, rtol=1e-4, atol=1e-4)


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
