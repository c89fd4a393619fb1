import io
import itertools
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from idsam import InputError
from idsam.common.arrays import take
from idsam.data.dataset import ReadOptions
from idsam.data.readers.sources import read
from tests.helpers import stripes, write_folder

X, Y = stripes(10)
with io.BytesIO() as buffer:
    Image.fromarray(X[0]).save(buffer, "PNG")
    PNG = buffer.getvalue()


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


def build(root, spec):
    """Words such as `train/{cat,dog}/2.png`, where the number says how many files."""
    for word in spec.split():
        choices = [part.strip("{}").split(",") for part in word.split("/")]
        for *folders, last in itertools.product(*choices):
            count, suffix = last.split(".")
            Path(root, *folders).mkdir(parents=True, exist_ok=True)
            for number in range(int(count)):
                Path(root, *folders, f"{number}.{suffix}").write_bytes(PNG)
    return root


def counts(split):
    """Pictures by class, or their number if they have no labels."""
    if split is None:
        return None
    return len(split) if split.labels is None else Counter(split.labels.tolist())


TRAIN, TEST = {"a": 3, "b": 3}, {"a": 2, "b": 2}
ARCHIVES = {
    "cat-and-dog": (
        "training_set/training_set/{a,b}/3.jpg test_set/test_set/{a,b}/2.jpg",
        *(TRAIN, TEST),
    ),
    "Intel scenes": (
        "seg_train/seg_train/{a,b}/3.jpg seg_test/seg_test/{a,b}/2.jpg seg_pred/seg_pred/5.jpg",
        *(TRAIN, TEST),
    ),
    "chest_xray": (
        "chest_xray/train/{a,b}/3.jpeg chest_xray/test/{a,b}/2.jpeg chest_xray/val/{a,b}/1.jpeg "
        "chest_xray/{chest_xray,__MACOSX}/{train,test,val}/{a,b}/4.jpeg",
        *(TRAIN, TEST),
    ),
    "imagenette": (
        "imagenette2/train/{a,b}/3.JPEG imagenette2/val/{a,b}/2.JPEG imagenette2/1.csv",
        *(TRAIN, TEST),
    ),
    "Tiny ImageNet": (
        "tiny-imagenet-200/train/{a,b}/images/3.JPEG tiny-imagenet-200/train/{a,b}/1.txt "
        "tiny-imagenet-200/{val,test}/images/5.JPEG tiny-imagenet-200/val/1.txt",
        *(TRAIN, 5),
    ),
    "flower_photos": ("flower_photos/{a,b}/3.jpg flower_photos/1.txt", TRAIN, None),
    "Caltech-101": (
        "caltech-101/101_ObjectCategories/{a,b}/3.jpg caltech-101/Annotations/{a,b}/3.mat",
        *(TRAIN, None),
    ),
    "CUB-200": (
        "CUB_200_2011/images/{a,b}/3.jpg CUB_200_2011/segmentations/{a,b}/3.png",
        TRAIN,
        None,
    ),
    "Food-101": ("food-101/images/{a,b}/3.jpg food-101/meta/2.txt", TRAIN, None),
    "Fruits-360": (
        "fruits-360/Training/{a,b}/3.jpg fruits-360/Test/{a,b}/2.jpg "
        "fruits-360/test-multiple_fruits/5.jpg fruits-360/papers/1.pdf",
        *(TRAIN, TEST),
    ),
    "GTSRB": (
        "GTSRB/Final_Training/Images/{a,b}/{3.ppm,1.csv} GTSRB/Final_Test/Images/5.ppm",
        *(TRAIN, 5),
    ),
    "GTSRB on Kaggle": ("Train/{a,b}/3.png Test/5.png Meta/2.png 3.csv", TRAIN, 5),
    "dogs-vs-cats": ("train/train/6.jpg test1/test1/5.jpg 1.csv", 6, 5),
    "Stanford cars": ("cars_train/6.jpg cars_test/5.jpg devkit/1.mat", 6, 5),
    "Oxford pets": ("images/6.jpg annotations/trimaps/6.png annotations/xmls/6.xml", 6, None),
    "Places365": (
        "train/a/abbey/3.jpg train/a/attic/old/3.jpg train/b/bar/3.jpg val/5.jpg",
        *({"abbey": 3, "attic/old": 3, "bar": 3}, 5),
    ),
    "notMNIST": ("notMNIST_small/{a,b}/3.png", TRAIN, None),
    "ImageNet": (
        "ILSVRC/Data/CLS-LOC/train/{a,b}/3.JPEG ILSVRC/Data/CLS-LOC/{val,test}/5.JPEG "
        "ILSVRC/Annotations/CLS-LOC/train/{a,b}/3.xml",
        *(TRAIN, 5),
    ),
    "Pascal VOC": ("VOC2012/{JPEGImages,SegmentationClass,SegmentationObject}/6.jpg", 6, None),
    "masks in each class": ("{a,b}/{images,masks}/3.png", TRAIN, None),
    "dev": ("train/{a,b}/3.png dev/{a,b}/2.png", TRAIN, TEST),
    "unlabeled": ("train/{a,b}/3.png unlabeled/9.png", TRAIN, None),
    "glued names": ("trainset/{a,b}/3.png TestData/{a,b}/2.png", TRAIN, TEST),
    "unlike names": ("my_train/{a,b}/3.png holdout/{a,b}/2.png", TRAIN, TEST),
    "only a held-out split": ("test/{a,b}/2.png", TEST, None),
    "one class in the test split": ("train/{a,b}/3.png test/a/x/2.png", TRAIN, {"a": 2}),
    "unknown test class": ("train/{a,b}/3.png test/unknown/2.png", TRAIN, {"unknown": 2}),
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives_as_they_unpack(name):
    spec, train, test = ARCHIVES[name]
    dataset = opened(build("root", spec))
    # A test split without labels is only for `predict`.
    tested = opened("root", with_labels=False).test if isinstance(test, int) else dataset.test
    assert (counts(dataset.train), counts(tested)) == (train, test)


@pytest.mark.parametrize(
    "names",
    [
        "bullet_train,test_tube",
        "freight_train,passenger_train,bus",
        "train_station,test_tube,cat",
        "valid,invalid",
        "mask,no_mask",
        "photos,drawings",
        "restraint,contest",
    ],
)
def test_classes_whose_names_only_sound_like_splits(names):
    dataset = opened(build("root", f"{{{names}}}/2.png"))
    assert (counts(dataset.train), dataset.test) == (dict.fromkeys(names.split(","), 2), None)


@pytest.mark.parametrize(
    ("spec", "names"),
    [
        ("{apprentissage,essai}/{a,b}/1.png", "apprentissage, essai"),
        ("{a,b}/{train,test}/1.png", "a, b"),
        ("{test,val}/{a,b}/1.png", "test, val"),
        ("{train_1,train_2,test}/{a,b}/1.png", "test, train_1, train_2"),
        ("{a,b,test}/2.png", "a, b, test"),
        ("train/{a,b}/1.png extra/2.png", "extra, train"),
        ("images/{a,b}/1.png samples/2.png", "images, samples"),
        ("{a,b}/2.png cell_images/{a,b}/1.png", "a, b, cell_images"),
        ("{no,pred,yes}/2.png", "no, pred, yes"),
        ("full/{train,test}/a/1.png samples/2.png", "full, samples"),
    ],
)
def test_an_unclear_layout_is_refused_with_a_remedy_that_works(spec, names):
    build("root", spec)
    with pytest.raises(InputError, match=rf"\({names}\).*data.layout=classes.*data.test_source"):
        opened("root")
    assert counts(opened("root", layout="classes").train) == dict.fromkeys(names.split(", "), 2)
    assert len(opened("root", with_labels=False).train) == len(list(Path().rglob("*.png")))


def test_the_log_names_the_splits_and_what_is_left_out(caplog):
    spec = "1.png training_set/{a,b}/3.png test_set/{a,b}/2.png test_set/1.jpg val/a/1.png"
    dataset = opened(build("root", spec))
    assert (counts(dataset.train), counts(dataset.test)) == (TRAIN, TEST)
    assert "training split is root/training_set: 6" in caplog.text
    assert "test split is root/test_set: 4" in caplog.text
    left_out = caplog.text.partition("Left out: ")[2]
    assert all(
        f"1 of the pictures in {at}" in left_out for at in ("root,", "root/test_set", "root/val/a")
    )


def test_the_log_names_merged_subfolders_and_folders_without_pictures(caplog):
    build("root", "pets/{cat,dog}/2.png docs/1.png scans/3.dcm")
    assert counts(opened("root").train) == {"docs": 1, "pets": 4}
    assert "are no classes: pets" in caplog.text
    assert "no pictures in root/scans" in caplog.text


def test_a_stray_picture_is_skipped_but_kept_for_prediction(caplog):
    build("root", "{a,b}/3.png")
    Image.new("RGB", (50, 20)).save("root/preview.png")
    split = opened("root").train
    assert (counts(split), split.examples.shape[1:]) == (TRAIN, (8, 8, 3))
    assert "Left out: 1 of the pictures in root" in caplog.text
    assert "preview.png" in opened("root", with_labels=False).train.names


def test_many_loose_pictures_are_no_strays(caplog):
    assert counts(opened(build("root", "5.png {a,b}/3.png")).train) == 11
    assert "in no class: 0.png" in caplog.text


@pytest.mark.parametrize(
    "links",
    [
        {"a/up": ".."},
        {"a/up": "../..", "up": ".."},
        {"a/b": "../b", "b/a": "../a"},
        {"latest": "a"},
        {"a/self": "self", "a/gone": "nowhere"},
    ],
)
def test_links_count_no_picture_twice(links):
    build(".", "root/{a,b}/3.png outside/1.png")
    for name, target in links.items():
        Path("root", name).symlink_to(target)
    assert counts(opened("root").train) == TRAIN


def test_links_to_other_places_are_followed():
    build(".", "root/a/3.png store/3.png")
    Path("root/b").symlink_to("../store")
    assert counts(opened("root").train) == TRAIN


@pytest.mark.parametrize("seed", range(12))
def test_any_layout_of_the_same_pictures_gives_the_same_splits(seed):
    rng = np.random.default_rng(seed)
    style = rng.choice([str.lower, str.upper, str.title])
    pattern = rng.choice(["{}", "{}_set", "seg-{}", "{} images", "pets_{}_2", "{}data"])
    root = Path("root", *["archive", "v1", "data"][: rng.integers(4)])
    held_out = rng.choice(["test", "testing", "val", "validation", "dev"])
    classes = np.repeat(["bus", "train"], 5)
    for word, rows in ((rng.choice(["train", "training"]), slice(2, 8)), (held_out, [0, 1, 8, 9])):
        name = style(pattern.format(word))
        folder = root / name / rng.choice(["", name, "Images"])
        write_folder(folder, X[rows], classes[rows])
        if rng.random() < 0.5:
            (rng.choice([root, folder]) / "preview.png").write_bytes(PNG)
    dataset = opened("root")
    np.testing.assert_array_equal(pixels(dataset.train), X[2:8])
    np.testing.assert_array_equal(pixels(dataset.test), X[[0, 1, 8, 9]])
    assert dataset.train.labels.tolist() == classes[2:8].tolist()
    assert dataset.test.labels.tolist() == ["bus", "bus", "train", "train"]
