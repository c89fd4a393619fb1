"""The test split is new to the model. A nearest neighbour, which only remembers, is the judge."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

import idsam
from idsam.common.arrays import take
from idsam.config.fields import with_fields
from idsam.config.loading import settings_of
from idsam.data.copies import links
from idsam.data.splits import stratified_split
from idsam.rules.protocol import HoldOut
from idsam.runs.run_data import load_run_data
from idsam.training.pipeline import plan_hold_out


def config_of(source, **fields):
    fields = {f"data.{name}": value for name, value in fields.items()}
    return with_fields(idsam.load_config("table"), {"data.source": str(source)} | fields)


def split(source, **fields):
    return load_run_data(settings_of(config_of(source, **fields)))


def saved(x, y, **more):
    np.savez("data.npz", x_train=x, y_train=y, **more)
    return "data.npz"


def remembered(train, held):
    """The accuracy of copying the nearest training example's label."""
    x, new = (take(s.source, s.rows).reshape(len(s), -1) for s in (train, held))
    return KNeighborsClassifier(1).fit(x, train.labels).score(new, held.labels)


def photos(rng, count):
    """Smooth colour pictures of 48 x 48."""
    coarse = rng.integers(0, 256, (count, 6, 6, 3), np.uint8)
    return [Image.fromarray(each).resize((48, 48), Image.BICUBIC) for each in coarse]


def saved_again(picture, rng):
    side, stream = rng.choice([36, 48, 96]), io.BytesIO()
    picture.resize((side, side)).save(stream, "JPEG", quality=int(rng.integers(50, 96)))
    return Image.open(stream)


def as_folder(rng, group, labels):
    originals = photos(rng, group.max() + 1)
    for row, (number, label) in enumerate(zip(group, labels, strict=True)):
        Path(f"photos/{label}").mkdir(parents=True, exist_ok=True)
        saved_again(originals[number], rng).save(f"photos/{label}/{row}.png")
    return "photos", {}


def as_picture_array(rng, group, labels):
    return saved(rng.random((group.max() + 1, 6, 6))[group], labels), {}


def as_copied_rows(rng, group, labels):
    frame = pd.DataFrame(rng.normal(size=(group.max() + 1, 3))[group]).add_prefix("x")
    frame.assign(id=rng.permutation(len(group)), label=labels).to_csv("data.csv", index=False)
    return "data.csv", {}


def as_rounded_rows(rng, group, labels):
    rows = rng.normal(size=(group.max() + 1, 70))[group]
    return saved([row.round(rng.integers(3, 9)) for row in rows], labels), {}


def as_copied_answers(rng, group, labels):
    return saved(rng.integers(0, 2, (group.max() + 1, 14))[group], labels), {}


def visits(rng, group):
    return rng.normal(size=(group.max() + 1, 5))[group] + rng.normal(0, 0.1, (len(group), 5))


def as_visits(rng, group, labels):
    frame = pd.DataFrame(visits(rng, group)).add_prefix("x")
    frame.assign(patient_id=group, label=labels).to_csv("data.csv", index=False)
    return "data.csv", {}


def as_array_with_groups(rng, group, labels):
    return saved(visits(rng, group), labels, speaker=group.astype(str)), {"groups": "speaker"}


def as_file_of_groups(rng, group, labels):
    np.save("groups.npy", group)
    return saved(visits(rng, group), labels), {"groups": "groups.npy"}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "save",
    [
        *(as_folder, as_picture_array, as_copied_rows, as_rounded_rows, as_copied_answers),
        *(as_visits, as_array_with_groups, as_file_of_groups),
    ],
)
def test_labels_that_are_random_by_group_score_near_chance(save, seed):
    rng = np.random.default_rng(seed)
    group = np.arange(150).repeat(rng.integers(2, 6, 150))
    group = rng.permutation(group) if seed else group
    source, fields = save(rng, group, rng.integers(0, 4, 150)[group])
    data = split(source, validation_fraction=0.25, split_seed=seed, **fields)
    phase = plan_hold_out(
        HoldOut(share_of_examples=0.4, max_examples=1000, share_of_steps=0.5),
        data.train,
        8,
        10,
        seed,
    )
    for train, held in (
        (data.train, data.test),
        (data.train, data.validation),
        (data.train.subset(phase.rest), phase.held_out),
    ):
        assert remembered(train, held) < 0.5
    assert len(data.test) == pytest.approx(0.2 * len(group), rel=0.1)


def votes(rng, count, columns):
    """Answers along party lines, which repeat far more often than independent ones would."""
    party = rng.integers(0, 2, count)
    return (party[:, None] ^ (rng.random((count, columns)) < 0.15)).astype(float), party


@pytest.mark.parametrize("columns", [1, 2, 6, 16])
def test_rows_that_coincide_by_chance_are_no_copies(columns):
    x, y = votes(np.random.default_rng(0), 600, columns)
    assert len(np.unique(x, axis=0)) < 550
    assert split(saved(x, y)).test.rows.tolist() == stratified_split(y, 120, [0, 0])[0].tolist()
    data = split(saved(x[:450], y[:450], x_test=x[450:], y_test=y[450:]))
    assert (len(data.test), data.num_test_copies) == (150, 0)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_rows_that_are_near_by_chance_are_no_copies(dimension):
    rng, y = np.random.default_rng(0), np.arange(3000) % 2
    x = rng.lognormal(size=(3000, dimension)) @ rng.normal(size=(dimension, 5))
    assert split(saved(x, y)).test.rows.tolist() == stratified_split(y, 600, [0, 0])[0].tolist()


def test_copies_are_found_among_rows_that_also_coincide():
    x, y = votes(np.random.default_rng(0), 400, 16)
    data = split(saved(np.r_[x, x], np.r_[y, y]))
    assert not set(data.test.rows % 400) & set(data.train.rows % 400)
    with pytest.raises(idsam.InputError, match="All 100 test examples are copies"):
        split(saved(x, y, x_test=x[:100], y_test=y[:100]))


def test_pictures_that_only_look_alike_are_no_copies():
    rng, labels = np.random.default_rng(0), np.arange(60) % 10
    x = np.array(photos(rng, 10))[labels] // 2 + rng.integers(0, 8, (60, 48, 48, 3), np.uint8)
    expected, _ = stratified_split(labels, 12, [0, 0])
    assert split(saved(x, labels)).test.rows.tolist() == expected.tolist()


@pytest.mark.parametrize(("copies", "scored"), [(5, 100), (6, 94), (99, 1)])
def test_a_supplied_test_file_is_scored_whole_unless_over_a_twentieth_is_copied(copies, scored):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=300), "b": rng.choice(["u", "v"], 300)})
    frame = frame.assign(c=rng.normal(size=300), label=rng.choice(["yes", "no"], 300))
    frame[:200].to_csv("train.csv", index=False)
    frame[200 - copies : 300 - copies].iloc[:, ::-1].to_csv("test.csv", index=False)
    data = split("train.csv", test_source="test.csv")
    assert (data.test.rows.tolist(), data.num_test_copies) == (
        list(range(100 - scored, 100)),
        copies,
    )


def test_test_pictures_are_compared_in_the_training_range():
    x, y = np.array(photos(np.random.default_rng(0), 40)), np.arange(40) % 2
    data = split(saved(x[:30], y[:30], x_test=x[25:] / 255, y_test=y[25:]))
    assert (len(data.test), data.num_test_copies) == (10, 5)


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_is_trained_on_and_tested_if_it_can_be(seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat([0, 1, 2, 3], [150 + seed, 147, 2, 1]))
    data = split(saved(rng.normal(size=(len(y), 3)), y), validation_fraction=0.3)
    assert (set(data.train.labels), set(data.test.labels)) == ({0, 1, 2, 3}, {0, 1, 2})


def test_classes_of_one_group_each_cannot_be_tested():
    y = np.arange(40) % 2
    source = saved(np.random.default_rng(0).normal(size=(40, 3)), y, groups=y)
    with pytest.raises(idsam.InputError, match=r"only the values 0, 1\..*data\.groups=none"):
        split(source)
    with pytest.raises(idsam.InputError, match=r"No group can be held out.*data\.split_by=rows"):
        split(source, groups="groups")
    assert len(split(source, groups="none").test) == len(split(source, split_by="rows").test) == 8


def test_a_run_reports_the_copies_and_resumes_on_the_split_that_it_stored(monkeypatch, command):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 8)), rng.integers(0, 2, 60)
    source = saved(x[:40].repeat(2, 0), y[:40].repeat(2), x_test=x[35:], y_test=y[35:])
    config = with_fields(config_of(source), {"max_steps": 1, "dropout.keep_prob": 0.9})
    idsam.train(config, "run")
    monkeypatch.delattr(links, "find_row_copies")
    status, out, _ = command(
        "train", "--config=run/config.json", "--workdir=run", "--config.max_steps=2"
    )
    result = json.loads(Path("run/result.json").read_text())
    assert (status, result["test_copies"], result["num_examples"]["test"]) == (0, 5, 20)
    assert "Copies of training examples in the test set: 5." in out


def test_corrected_class_names_are_refused():
    x, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
    config = with_fields(config_of("data.npz"), {"max_steps": 1, "dropout.keep_prob": 0.9})
    saved(x, np.array(["cta", "dog"])[y])
    idsam.train(config, "run")
    saved(x, np.array(["cat", "dog"])[y])
    with pytest.raises(idsam.InputError, match="'cta' is now 'cat'"):
        idsam.train(config, "run")


def test_a_whole_number_quantity_is_refused_as_the_label():
    rng = np.random.default_rng(0)
    with pytest.raises(idsam.InputError, match="Regression is out of scope"):
        split(saved(rng.normal(size=(500, 3)), rng.integers(18, 80, 500)))


def test_signs_tell_test_classes_apart():
    x, y = np.random.default_rng(0).normal(size=(40, 3)), np.array(["<=50K", ">50K"] * 10)
    with pytest.raises(idsam.InputError, match=r"'<=50K\.' where the training split has '<=50K'"):
        split(saved(x[:20], y, x_test=x[20:], y_test=np.strings.add(y, ".")))
