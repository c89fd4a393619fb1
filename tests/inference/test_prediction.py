"""`predict` gives one answer for each example, however it is handed over, or refuses."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import idsam
from idsam.config.fields import with_fields
from tests.helpers import stripes, write_folder

X, _ = stripes(3, seed=5)
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"weight": RNG.normal(70, 9, 60), "ward": RNG.choice(["north", "south"], 60)})
ROWS["height"] = RNG.normal(170, 9, 60)
VECTORS = RNG.normal(size=(60, 4))


def trained(tmp_path_factory, config, data=None):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IDSAM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        idsam.train(
            with_fields(config, {"max_steps": 3, "dropout.keep_prob": 0.9}), folder, data=data
        )
    return folder


@pytest.fixture(scope="module")
def of_pictures(tmp_path_factory, tiny):
    return idsam.load_model(trained(tmp_path_factory, tiny()))


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    return trained(tmp_path_factory, idsam.load_config("table"), (ROWS, np.arange(60) % 2))


@pytest.fixture(scope="module")
def of_rows(table_run):
    return idsam.load_model(table_run)


def assert_same_answers(model, given, batch, **options):
    found, expected = idsam.predict(model, given, **options), idsam.predict(model, batch)
    assert len(found.names) == len(found.classes) == len(batch)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-6)


def test_one_picture_gets_one_answer(of_pictures):
    np.save("one.npy", X[0])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(X[0])).save("turned.png", exif=exif)
    for given in (X[0], "one.npy", Image.fromarray(X[0]).convert("RGBA"), Image.open("turned.png")):
        assert_same_answers(of_pictures, given, X[:1])
    assert_same_answers(of_pictures, X[0], X[:1], layout="channels_last")
    assert_same_answers(of_pictures, X[0].transpose(2, 0, 1), X[:1], layout="channels_first")
    assert_same_answers(of_pictures, X[0, ..., 0], X[:1, ..., 0])
    large = stripes(1, side=48)[0]
    assert_same_answers(of_pictures, large[0], large)
    assert_same_answers(of_pictures, large[0, ..., :1], large[..., :1])


def test_a_list_of_pictures_gets_an_answer_for_each_in_its_order(of_pictures):
    paths = sorted(write_folder(Path("f"), X, "cba").rglob("*.png"), reverse=True)
    for given in (paths, iter(paths), pd.Series(map(str, paths)), map(Image.open, paths), list(X)):
        assert_same_answers(of_pictures, given, X)
    assert idsam.predict(of_pictures, paths * 2).names == tuple(map(str, paths * 2))
    assert len(idsam.predict(of_pictures, [X[0], X[1, :5], Image.new("L", (9, 30))]).classes) == 3


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X[0].transpose(2, 0, 1), "channels_first if it is one picture, or to grey if it is 3"),
        (np.zeros((48, 48, 4), np.uint8), "cannot be resized"),
        (X.reshape(3, -1), "cannot be resized"),
        (ROWS, "takes pictures"),
        (["gone.png", "lost.png"], "gone.png cannot be read.*\nlost.png cannot be read"),
    ],
)
def test_what_may_be_one_picture_or_many_is_refused(of_pictures, given, message):
    with pytest.raises(idsam.InputError, match=message):
        idsam.predict(of_pictures, given)


def test_rows_come_in_any_container(of_rows):
    for one in (ROWS.iloc[0], ROWS.iloc[0].to_dict(), ROWS[:1].to_dict("records")):
        assert_same_answers(of_rows, one, ROWS[:1])
    for many in (ROWS[:3].to_dict("list"), ROWS[:3].to_dict("records"), ROWS[:3].to_dict()):
        assert_same_answers(of_rows, many, ROWS[:3])


def test_one_vector_is_one_row(tmp_path_factory):
    data = VECTORS, np.arange(60) % 2
    model = idsam.load_model(trained(tmp_path_factory, idsam.load_config("table"), data))
    for one in (VECTORS[0], VECTORS[0].tolist(), pd.Series(VECTORS[0])):
        assert_same_answers(model, one, VECTORS[:1])
    assert_same_answers(model, pd.Series(list(VECTORS[:4])), VECTORS[:4])


@pytest.mark.parametrize("seed", range(4))
def test_every_row_gets_an_answer(of_rows, seed):
    rng = np.random.default_rng(seed)
    rows = ROWS.sample(rng.integers(1, 30), replace=True, random_state=seed)
    rows = rows.mask(rng.random(rows.shape) < 0.4)
    rows.to_csv("new.csv", index=False)
    assert_same_answers(of_rows, "new.csv", rows)


def test_other_units_are_refused_unless_the_user_insists(table_run, of_rows, command):
    ROWS.assign(weight=ROWS.weight * 1000).to_csv("grams.csv", index=False)
    status, _, err = command("predict", table_run, "grams.csv")
    assert (status, "'weight' runs from" in err, "--allow-other-range" in err) == (1, True, True)
    status, out, _ = command("predict", table_run, "grams.csv", "--allow-other-range")
    assert (status, len(out.splitlines())) == (0, 61)
    one_odd_row = ROWS.assign(weight=np.r_[70_000, ROWS.weight[1:]])
    assert len(idsam.predict(of_rows, one_odd_row).classes) == 60
