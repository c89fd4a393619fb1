import hashlib
import http.server
import json
import threading
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from scipy.signal import correlate

import idsam
from idsam.data.images.framing import Framing
from idsam.models.pretrained.backbone import find_backbone
from tests.helpers import python
from tests.published import write_dinov2, write_resnet


def resnet_by_hand(weights, image):
    """The tiny ResNet on one (channels, height, width) image, in PyTorch's layout."""

    def unit(x, name, stride):
        kernels = weights[f"resnet.{name}.convolution.weight"]
        margin = kernels.shape[-1] // 2
        padded = np.pad(x, [(0, 0), (margin, margin), (margin, margin)])
        y = np.concatenate([correlate(padded, k, "valid") for k in kernels])[:, ::stride, ::stride]
        gain, bias, mean, variance = (
            weights[f"resnet.{name}.normalization.{leaf}"][:, None, None]
            for leaf in ("weight", "bias", "running_mean", "running_var")
        )
        return (y - mean) / np.sqrt(variance + 1e-5) * gain + bias

    x = np.pad(unit(image, "embedder.embedder", 2).clip(0), [(0, 0), (1, 1), (1, 1)])
    x = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max(axis=(3, 4))
    for stage in (0, 1):
        block = f"encoder.stages.{stage}.layers.0"
        y = unit(unit(x, f"{block}.layer.0", stage + 1).clip(0), f"{block}.layer.1", 1)
        x = (y + (unit(x, f"{block}.shortcut", 2) if stage else x)).clip(0)
    return x.mean(axis=(1, 2))


def test_features_follow_the_published_resize_crop_statistics_and_weights(command):
    weights = load_file(write_resnet("tiny") / "model.safetensors")
    Path("photos").mkdir()
    rng, expected = np.random.default_rng(0), []
    for number in range(5):
        picture = Image.fromarray(rng.integers(0, 256, (30, 45, 3), np.uint8))
        picture.save(f"photos/{number}.png")
        pixels = np.asarray(picture.resize((27, 18), Image.BICUBIC))[1:17, 5:21] / 255
        standardised = (pixels - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.3]
        expected.append(resnet_by_hand(weights, standardised.transpose(2, 0, 1)))
    status, out, err = command(
        "estimate", "photos", "--features=tiny", "--save-features=x.npy", "--json"
    )
    assert status == 0, err
    np.testing.assert_allclose(np.load("x.npy"), expected, atol=1e-4)
    assert out == command("estimate", "x.npy", "--json")[1]


def test_a_thin_strip_is_cut_before_it_is_scaled():
    strip = np.zeros((2, 2_000_000), np.uint8)
    strip[:, 999_990:1_000_010] = 200
    assert (np.asarray(Framing(224, 256, Image.BICUBIC)(Image.fromarray(strip))) == 200).all()


def test_weights_in_half_precision_load():
    path = write_dinov2("tiny") / "model.safetensors"
    whole = find_backbone("tiny").weights()
    save_file({name: array.astype(np.float16) for name, array in load_file(path).items()}, path)
    for ours, theirs in zip(
        *map(jax.tree.leaves, (find_backbone("tiny").weights(), whole)), strict=True
    ):
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


def other_architecture(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "convnext"}))


def only_a_pickle(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


def cut_short(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])


def other_width(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"hidden_sizes": [8, 16]}))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (other_architecture, r"\(convnext\) is not supported"),
        (only_a_pickle, "no model.safetensors. idsam loads only safetensors"),
        (cut_short, "does not hold the model's weights"),
        (other_width, "another shape than its config says"),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json of .* is damaged"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "no preprocessor_config"),
    ],
)
def test_an_unusable_model_gets_one_message(spoil, message):
    spoil(write_resnet("tiny"))
    with pytest.raises(idsam.InputError, match=message):
        find_backbone("tiny").weights()


def test_unchanged_weights_are_hashed_once(monkeypatch):
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(1) or digest(*given))
    write_resnet("tiny")
    first = find_backbone("tiny")
    assert (find_backbone("tiny").sha256, len(hashed)) == (first.sha256, 1)
    write_resnet("tiny", seed=1)
    assert find_backbone("tiny").sha256 != first.sha256


def edited(path, changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    "arguments",
    [
        {"act_layer": "silu"},
        {"block_args": {"attn_layer": "se"}},
        {"layers": [3, 2, 2, 2]},
        {"global_pool": "max"},
        {"output_stride": 8},
        {"invented_next_year": 1},
    ],
)
def test_a_variant_of_timm_is_refused_by_its_setting(arguments):
    harmless = {"drop_path_rate": 0.1, "output_stride": 32}
    config = {"architecture": "resnet18", "model_args": harmless | arguments}
    edited(write_resnet("tiny") / "config.json", config)
    with pytest.raises(idsam.InputError, match=f"cannot compute: {next(iter(arguments))} is"):
        find_backbone("tiny")


def test_a_tensor_that_the_trunk_would_not_use_is_refused():
    path, one = write_resnet("tiny") / "model.safetensors", np.ones(1, np.float32)
    weights = load_file(path) | {"classifier.1.weight": one}
    save_file(weights, path)
    find_backbone("tiny")
    save_file(weights | {"resnet.encoder.stages.0.layers.0.se.weight": one}, path)
    with pytest.raises(idsam.InputError, match=r"no use for the tensors .*0\.se\.weight"):
        find_backbone("tiny")


def test_a_processor_that_does_not_rescale_normalise_or_crop_is_honoured():
    path = write_resnet("tiny") / "preprocessor_config.json"
    edited(path, {"do_rescale": False})
    np.testing.assert_allclose(find_backbone("tiny").mean, np.array([0.4, 0.5, 0.6]) / 255)
    edited(path, {"do_rescale": True, "do_normalize": False, "size": 384})
    backbone = find_backbone("tiny")
    assert (backbone.mean, backbone.std) == ([0, 0, 0], [1, 1, 1])
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 45), np.uint8))
    assert backbone.framing(picture) == picture.resize((384, 384), Image.BICUBIC)


@pytest.mark.parametrize(
    "changes",
    [
        {"do_resize": False},
        {"do_center_crop": False},
        {"crop_size": {"height": 16, "width": 12}},
        {"image_processor_type": "DetrImageProcessor"},
    ],
)
def test_a_processor_that_cannot_be_followed_is_refused(changes):
    edited(write_dinov2("tiny") / "preprocessor_config.json", changes)
    with pytest.raises(idsam.InputError, match="cannot compute"):
        find_backbone("tiny")


class Hub(http.server.BaseHTTPRequestHandler):
    """It has a model for each way to fail, and all are tiny ResNets until they do."""

    def do_HEAD(self):
        _, _, model, *_, name = self.path.split("?")[0].split("/")
        is_weights, file = name == "model.safetensors", Path("tiny", name)
        content = file.read_bytes() if file.exists() else b"{}"
        status, code = 200, ""
        if model == "unknown":
            status, code = 401, "RepoNotFound"
        elif model == "gated":
            status, code = 401, "GatedRepo"
        elif model.isdigit() and is_weights:
            status = int(model)
        elif (model, name) == ("sharded", "model.safetensors") or (
            model == "pickled" and "model" in name
        ):
            status, code = 404, "EntryNotFound"
        self.send_response(status)
        headers = {"X-Error-Code": code, "X-Repo-Commit": "a" * 40, "Content-Length": len(content)}
        for key, value in (headers | {"ETag": hashlib.sha1(name.encode()).hexdigest()}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET" and not is_weights:
            self.wfile.write(content)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


FAILURES = {
    "unknown": "is no folder, and no public model",
    "gated": "is gated. Accept its terms on its page, and log in",
    "503": "answered 503",
    "429": "answered 429",
    "sharded": "are sharded",
    "pickled": "idsam loads only safetensors",
    "dropped": "broke off",
}
ASK_FOR_EACH = """
import sys, time, idsam
from idsam.models.pretrained.backbone import find_backbone
time.sleep = lambda _: None
for model in sys.argv[1:]:
    try:
        find_backbone(f"some/{model}")
    except idsam.InputError as error:
        print(repr(str(error)))
"""


def test_a_failed_download_is_named_by_its_cause():
    write_resnet("tiny")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        variables = {"HF_ENDPOINT": address, "HF_HOME": "hub", "NO_PROXY": "127.0.0.1"}
        done = python("-c", ASK_FOR_EACH, *FAILURES, **variables)
        offline = python("-c", ASK_FOR_EACH, "offline", HF_HUB_OFFLINE=1, **variables)
        hub.shutdown()
    assert "cannot be reached" in offline.stdout
    for message, cause in zip(done.stdout.splitlines(), FAILURES.values(), strict=True):
        assert cause in message
