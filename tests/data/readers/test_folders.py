import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from idsam.common.arrays import take
from idsam.data.dataset import ReadOptions
from idsam.data.readers.sources import read
from tests.helpers import stripes, write_folder

X, Y = stripes(10)
GREY = X[..., 0]


def pixels(split):
    return take(split.examples, np.arange(len(split)))


def opened(source, **options):
    return read(source, ReadOptions(**options))


def test_a_messy_folder():
    accented = unicodedata.normalize("NFD", "été chaud")
    names = ["b/3.JPG", "b/1 a.jpeg", f"{accented}/x.webp", "b/deep/2.PNG"]
    junk = [".DS_Store", "b/._3.JPG", "b/Thumbs.db", "README", "__MACOSX/b/1.png", ".git/0.png"]
    for name in names + junk:
        Path("root", name).parent.mkdir(parents=True, exist_ok=True)
        Path("root", name).write_text("junk")
    for name in names:
        Image.fromarray(X[0]).save(f"root/{name}")
    split = opened("root").train
    assert split.names == ("b/1 a.jpeg", "b/3.JPG", "b/deep/2.PNG", "été chaud/x.webp")
    assert split.labels.tolist() == ["b", "b", "b", "été chaud"]
    np.testing.assert_array_equal(pixels(split)[2], X[0])


def test_train_is_a_split_beside_val_and_a_class_beside_bus():
    write_folder(Path("split/train"), X[:6], "aabbcc")
    write_folder(Path("split/val"), X[6:], "abca")
    write_folder(Path("split/test"), X[:2], ["", ""])
    assert opened("split").test.labels.tolist() == list("aabc")
    write_folder(Path("vehicles"), X[:2], ["bus", "train"])
    assert opened("vehicles").train.labels.tolist() == ["bus", "train"]


def test_pictures_are_read_as_a_viewer_shows_them():
    Path("f").mkdir()
    colour, grey = X[0, :6], GREY[0, :6]
    rgb, as_rgb = Image.fromarray(colour), np.repeat(grey[..., None], 3, axis=2)
    Image.fromarray(grey).save("f/0.png")
    Image.fromarray(grey.astype(np.uint16) * 257).save("f/1.png")
    rgb.quantize(256).save("f/2.png")
    rgb.convert("CMYK").save("f/3.tiff")
    alpha = np.where(np.arange(8) < 4, 0, 255).astype(np.uint8) * np.ones((6, 1), np.uint8)
    Image.fromarray(np.dstack([colour, alpha])).save("f/4.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    for name in ("5.png", "6.webp", "7.tiff"):
        rgb.rotate(90, expand=True).save(f"f/{name}", exif=exif, lossless=True)
    on_white = np.where(alpha[..., None], colour, 255)
    expected = [as_rgb, as_rgb, colour, colour, on_white, colour, colour, colour]
    np.testing.assert_array_equal(pixels(opened("f").train), expected)


def test_mixed_sizes_are_resized_to_a_stated_size(caplog):
    images = [stripes(1, side=40)[0][0, :height] for height in (20, 30, 40)]
    write_folder(Path("f"), images, "aaa")
    found = pixels(opened("f").train)
    assert "30 x 30" in caplog.text
    np.testing.assert_array_equal(
        found, [ImageOps.fit(Image.fromarray(x), (30, 30)) for x in images]
    )
    assert opened("f", image_size=16).train.examples.shape == (3, 16, 16, 3)
