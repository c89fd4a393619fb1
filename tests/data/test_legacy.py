"""The expected values are what the first release gives for the same files."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms

from idsam.data import legacy
from idsam.data.dataset import ReadOptions
from idsam.data.readers.sources import read
from tests.helpers import stripes, write_folder

X, _ = stripes(4)
FIRST = ReadOptions(reading=1)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def test_splits_of_other_names_stay_classes():
    for name in ("training_set", "test_set"):
        write_folder(Path("f", name), X, "aabb")
    dataset = read("f", FIRST)
    assert dataset.train.labels.tolist() == ["test_set"] * 4 + ["training_set"] * 4
    assert dataset.test is None
    training, test = legacy.differences("f", FIRST)
    assert "8 pictures in f, of the classes test_set, training_set" in training
    assert "in a new run 4 pictures in f/test_set, of the classes a, b" in test


def test_deep_pictures_stay_cut_to_8_bits_one_by_one():
    Path("f").mkdir()
    Image.fromarray(np.full((4, 4), 4095, np.uint16)).save("f/0.png")
    Image.fromarray(np.full((4, 4), 0.2, np.float32)).save("f/1.tif")
    Image.fromarray(np.full((4, 4), 1.05, np.float32)).save("f/2.tif")
    assert read("f", FIRST).train.examples[np.arange(3)][:, 0, 0, 0].tolist() == [16, 51, 1]
    assert read("f/0.png", FIRST).train.examples[np.arange(1)].max() == 16
    [sentence] = legacy.differences("f", FIRST)
    assert "bit depth" in sentence
    assert "f/0.png" in sentence


@pytest.mark.parametrize(
    ("name", "options", "differs"),
    [
        ("x.jpg", {}, False),
        ("x.png", {"icc_profile": SRGB}, False),
        (
            "x.png",
            {
                "icc_profile": SRGB.replace(b"rXYZ", b"?XYZ")
                .replace(b"gXYZ", b"rXYZ")
                .replace(b"?XYZ", b"gXYZ")
            },
            True,
        ),
        ("x.jpg", {"xmp": b'<a tiff:Orientation="6"/>'}, True),
        ("x.heic", {}, True),
    ],
)
def test_a_difference_is_named_only_where_there_is_one(name, options, differs):
    write_folder(Path("f/train"), X, "aabb")
    write_folder(Path("f/test"), X, "aabb")
    Image.fromarray(X[0, :6]).save(f"f/train/a/{name}", **options)
    assert bool(legacy.differences("f", FIRST)) == differs


def test_a_folder_that_is_refused_today_still_opens():
    write_folder(Path("f"), X, ["a", "b", "test", "test"])
    assert read("f", FIRST).train.labels.tolist() == ["a", "b", "test", "test"]
    assert "would refuse" in legacy.differences("f", FIRST)[0]
    assert legacy.differences("mnist5k", FIRST) == []
