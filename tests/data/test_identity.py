import shutil
from pathlib import Path

from PIL import Image

from idsam.data.dataset import ReadOptions
from idsam.data.identity import file_fingerprint, fingerprint
from idsam.data.readers.sources import read
from tests.helpers import stripes

X, Y = stripes(4)


def digests(folder, labels=Y, **options):
    examples = read(folder, ReadOptions(**options)).train.examples
    return file_fingerprint(examples, labels), fingerprint(examples, labels, from_pictures=True)


def write(suffix):
    Path("f").mkdir()
    for number, image in enumerate(X):
        Image.fromarray(image).save(f"f/{number}{suffix}")


def test_the_file_digest_outlasts_a_move_and_another_jpeg_library(monkeypatch):
    write(".jpg")
    files, pixels = digests("f")
    shutil.move("f", "moved")
    assert digests("moved") == (files, pixels)

    def rounding_otherwise(file, real_open=Image.open):
        with real_open(file) as picture:
            return picture.point(lambda level: level | 1)

    monkeypatch.setattr(Image, "open", rounding_otherwise)
    other_files, other_pixels = digests("moved")
    assert other_files == files
    assert other_pixels != pixels


def test_the_file_digest_sees_content_labels_and_shape():
    write(".bmp")  # An edit keeps the file's size.
    found = [digests("f"), digests("f", 1 - Y), digests("f", image_size=4)]
    Image.fromarray(X[0]).save("f/3.bmp")
    assert len({files for files, _ in [*found, digests("f")]}) == 4
    assert file_fingerprint(X, Y) is None
