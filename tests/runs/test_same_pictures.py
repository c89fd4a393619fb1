"""The same pictures, however they are stored, give the same run and the same predictions."""

import json
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import idsam
from idsam.data.dataset import ReadOptions
from idsam.data.readers.sources import read
from idsam.workdir.history import read_history
from tests.helpers import stripes

X, Y = stripes(32)
X_TEST, Y_TEST = stripes(24, seed=1)
ORDER = np.argsort(Y, kind="stable")
X, Y = X[ORDER], Y[ORDER]  # As a folder lists them.


def with_stray(x, value):
    floats = np.float32(x / 255)
    floats[0, 0, 0, 0] = value
    return floats


def twelve_bits(x):
    return np.rint(x / 255 * 4095).astype(np.uint16)


def as_archive(convert):
    name = f"{len(list(Path().iterdir()))}.npz"
    np.savez(name, x_train=convert(X), y_train=Y, x_test=convert(X_TEST), y_test=Y_TEST)
    return name


def as_tiffs(root, images, labels):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(root, str(label)).mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(f"{root}/{label}/{number:02}.tif", image, photometric="rgb")
    return root


def as_unpacked_archive(convert):
    as_tiffs("archive/training_set/training_set", convert(X), Y)
    as_tiffs("archive/test_set/test_set", convert(X_TEST), Y_TEST)
    Image.new("RGB", (30, 20)).save("archive/preview.png")
    return "archive"


def losses(workdir):
    return [line["loss"] for line in read_history(Path(workdir)) if "loss" in line]


def test_a_model_predicts_the_same_from_any_range_or_names_both(tiny):
    assert idsam.train(tiny({"num_epochs": 4}), "run").test_accuracy == 1
    expected = idsam.predict("run", X_TEST).probabilities
    sources = [
        with_stray(X_TEST, 1.01),
        with_stray(X_TEST, -0.01),
        X_TEST / 127.5 - 1,
        as_tiffs("deep", twelve_bits(X_TEST), [""] * 24),
        as_tiffs("whole", np.int32(X_TEST), [""] * 24),
        as_tiffs("floats", with_stray(X_TEST, 1.05), [""] * 24),
    ]
    for source in sources:
        found = idsam.predict("run", source)
        np.testing.assert_array_equal(found.classes, Y_TEST)
        np.testing.assert_allclose(found.probabilities[1:], expected[1:], atol=1e-3)
    with pytest.raises(idsam.InputError, match=r"values in -1\..*trained on 0\.\.255"):
        idsam.predict("run", (X_TEST - X_TEST.mean()) / X_TEST.std())


@pytest.mark.slow
def test_any_range_and_layout_gives_the_same_dimension_losses_and_predictions(tiny):
    def enlarged(x):
        """Enough pixels for p' to be a probability."""
        return x.repeat(5, axis=1).repeat(5, axis=2)

    def outcome(source, workdir):
        fields = {
            "data.source": source,
            "max_steps": 3,
            "dropout.keep_prob": None,
            "dropout.rule": "thesis",
        }
        summary = idsam.train(tiny(fields), workdir)
        predicted = idsam.predict(workdir, enlarged(X_TEST)).probabilities
        return [summary.intrinsic_dimension, summary.test_loss, *losses(workdir), *predicted[:, 0]]

    expected = outcome(as_archive(enlarged), "bytes")
    signed = outcome(as_archive(lambda x: enlarged(x) / 127.5 - 1), "signed")
    deep = outcome(as_unpacked_archive(lambda x: twelve_bits(enlarged(x))), "deep")
    np.testing.assert_allclose([signed, deep], [expected] * 2, rtol=2e-3)


@pytest.mark.slow
def test_autoaugment_is_not_spoilt_by_one_stray_pixel(tiny):
    fields = {"augment.autoaugment": "cifar10", "max_steps": 4}
    for name, stray in (("clean", 1.0), ("spotted", 1.01)):
        source = as_archive(lambda x, stray=stray: with_stray(x, stray))
        idsam.train(tiny(fields | {"data.source": source}), name)
    np.testing.assert_allclose(losses("spotted"), losses("clean"), rtol=1e-3)


@pytest.mark.parametrize("knows_the_files", [True, False])  # A run of format 1 does not.
def test_a_folder_resumes_under_another_jpeg_library_but_not_on_other_files(
    tiny, monkeypatch, knows_the_files
):
    for number, (image, label) in enumerate(zip(X, Y, strict=True)):
        Path(f"f/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"f/{label}/{number}.jpg")
    idsam.train(tiny({"data.source": "f", "max_steps": 1}), "run")
    if not knows_the_files:
        record = json.loads(Path("run/config.json").read_text())
        record["resolved"]["files_fingerprint"] = None
        Path("run/config.json").write_text(json.dumps(record))
    before, plain_open = read("f", ReadOptions()).train.examples[np.arange(32)], Image.open

    def open_and_round_otherwise(file):
        picture = plain_open(file)
        picture.paste(picture.point(lambda level: level ^ 1))
        return picture

    monkeypatch.setattr(Image, "open", open_and_round_otherwise)
    after = read("f", ReadOptions()).train.examples[np.arange(32)]
    np.testing.assert_array_equal(after, before ^ 1)
    assert idsam.train(tiny({"data.source": "f", "max_steps": 2}), "run").steps == 2
    Image.fromarray(X_TEST[0]).save("f/0/0.jpg")
    with pytest.raises(idsam.InputError, match="other data"):
        idsam.train(tiny({"data.source": "f", "max_steps": 3}), "run")


def test_estimate_and_training_treat_a_far_outlier_alike(tiny, command):
    source = as_archive(lambda x: with_stray(x, -9999))
    clipped = idsam.intrinsic_dimension(with_stray(X, -1), 5, "pope").value
    [estimate] = json.loads(command("estimate", source, "--k=5", "--json")[1])["estimates"]
    assert estimate["pope"] == pytest.approx(clipped)
    with pytest.raises(idsam.InputError, match=f"dimension {clipped:.2f} gives p'"):
        idsam.train(
            tiny({"data.source": source, "dropout.keep_prob": None, "dropout.rule": "thesis"}),
            "run",
        )
