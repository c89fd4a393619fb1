"""A score is one on new groups, or the run asks, and the answer stands beside the score."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import idsam
from idsam.config.fields import with_fields
from tests.runs.test_new_test_split import config_of, photos, remembered, saved, split

RNG = np.random.default_rng(0)
PATIENT = np.arange(60).repeat(4)
X = RNG.normal(size=(60, 3))[PATIENT] + RNG.normal(0, 0.1, (240, 3))
Y = RNG.integers(0, 2, 60)[PATIENT]
VISITS = pd.DataFrame({"patient": [f"P{n}" for n in PATIENT], "label": Y})
VISITS[["a", "b", "c"]] = X
IS_FIRST = np.arange(240) % 4 == 0


def as_tables(is_test):
    VISITS[~is_test].to_csv("train.csv", index=False)
    VISITS[is_test].assign(patient=VISITS["patient"].str.lower()).to_csv("test.csv", index=False)
    return "train.csv", {"test_source": "test.csv"}


def as_one_npz(is_test):
    test = {"x_test": X[is_test], "y_test": Y[is_test], "groups_test": PATIENT[is_test] * 1.0}
    return saved(X[~is_test], Y[~is_test], groups_train=PATIENT[~is_test], **test), {}


def as_two_npz(is_test):
    for name, rows in (("train", ~is_test), ("test", is_test)):
        np.savez(name, x=X[rows], y=Y[rows], who=PATIENT[rows])
    return "train.npz", {"test_source": "test.npz", "groups": "who"}


@pytest.mark.parametrize("save", [as_tables, as_one_npz, as_two_npz])
def test_a_supplied_test_split_is_scored_on_its_new_groups(save):
    source, fields = save((PATIENT >= 50) | (IS_FIRST & (PATIENT < 10)))
    data = split(source, **fields)
    assert data.test.rows.tolist() == list(range(10, 50))
    assert data.caveats == (
        "10 of 50 test examples share a group with training. The score is on the others.",
    )
    source, fields = save((PATIENT >= 58) | IS_FIRST)
    with pytest.raises(idsam.InputError, match=r"58 of 66 .*=unseen.*=all"):
        split(source, **fields)
    assert len(split(source, **fields, test_groups="unseen").test) == 8
    assert split(save(PATIENT >= 50)[0], **fields).caveats == ()


def test_people_with_one_training_row_each_are_recognised_too():
    source, fields = as_tables(~IS_FIRST)
    with pytest.raises(idsam.InputError, match="180 of 180 test examples share a group"):
        split(source, **fields)


def test_the_answer_is_stored_and_shown_beside_the_score(command):
    source, fields = as_tables(IS_FIRST)
    config = config_of(source, **fields, test_groups="all")
    idsam.train(with_fields(config, {"max_steps": 1, "dropout.keep_prob": 1}), "run")
    _, out, _ = command(
        "train", "--config=run/config.json", "--workdir=run", "--config.max_steps=2"
    )
    result = json.loads(Path("run/result.json").read_text())
    assert result["num_examples"]["test"] == 60
    assert "data.test_groups=all scores them" in result["caveats"][0]
    assert "data.test_groups=all" in out


def test_whatever_else_hides_a_shared_group_is_a_caveat():
    source, fields = as_tables(IS_FIRST)
    assert "data.groups=none" in split(source, **fields, groups="none").caveats[0]
    assert "data.split_by=rows" in split(source, **fields, split_by="rows").caveats[0]
    VISITS[IS_FIRST].drop(columns="patient").to_csv("test.csv", index=False)
    assert "names no groups" in split(source, **fields).caveats[0]


def is_by_patient(data):
    return not set(PATIENT[data.train.rows]) & set(PATIENT[data.test.rows])


def test_merged_cells_are_filled_in():
    book = openpyxl.Workbook()
    sheet = book.active
    rows = [[], ["Visits"], ["patient", "label", "Measured"], [None, None, "a", "b", "c"]]
    for row in [*rows, *VISITS.to_numpy().tolist(), ["Exported on Monday"]]:
        sheet.append([None, *row])
    for cells in ("B2:F2", "B3:B4", "C3:C4", "D3:F3", "B245:F246"):
        sheet.merge_cells(cells)
    for top in range(5, 245, 4):
        sheet.merge_cells(f"B{top}:B{top + 3}")
        sheet.merge_cells(f"C{top}:C{top + 3}")
    book.save("visits.xlsx")
    data = split("visits.xlsx")
    np.testing.assert_allclose(data.train.source[np.arange(240)], X)
    assert data.train.source.features == ["a", "b", "c"]
    assert len(data.train) + len(data.test) == 240
    assert is_by_patient(data)


@pytest.mark.parametrize("name", ["patient", "V1"])
@pytest.mark.parametrize("cells", [VISITS["patient"], pd.Series(PATIENT + 1)])
def test_a_group_that_is_named_in_its_first_row_alone_is_a_question(name, cells):
    VISITS.drop(columns="patient").assign(**{name: cells[IS_FIRST]}).to_csv("x.csv", index=False)
    with pytest.raises(idsam.InputError, match=f"blank in 180 rows.*data.groups={name} and"):
        split("x.csv").fit(idsam.load_config("table").data)
    with pytest.raises(idsam.InputError, match=r"180 rows without a group.*blank_groups=above"):
        split("x.csv", groups=name)
    assert is_by_patient(split("x.csv", groups=name, blank_groups="above"))
    assert not is_by_patient(split("x.csv", groups=name, blank_groups="own"))


@pytest.mark.parametrize("groups", [np.r_[np.nan, PATIENT[1:]], ["", *VISITS["patient"][1:]]])
def test_a_blank_in_an_array_of_groups_is_a_question(groups):
    with pytest.raises(idsam.InputError, match="1 row without a group"):
        split(saved(X, Y, groups=groups))


@pytest.mark.parametrize("turn", [np.fliplr, np.flipud, np.rot90])
def test_a_mirrored_or_turned_picture_is_a_copy(turn):
    rng = np.random.default_rng(0)
    x, y = np.array(photos(rng, 60)), rng.integers(0, 3, 60)
    turned = (np.array([turn(each) for each in x[:20]]) + rng.normal(0, 2, x[:20].shape)).clip(
        0, 255
    )
    test = {"x_test": np.r_[turned.astype("u1"), x[50:]], "y_test": np.r_[y[:20], y[50:]]}
    data = split(saved(x[:50], y[:50], **test))
    assert data.test.rows.tolist() == list(range(20, 30))
    assert "20 of the 30 test examples are copies" in data.caveats[0]
    # Where the direction is the class, a mirror image is a new example.
    test = {"x_test": turned.astype("u1"), "y_test": (y[:20] + 1) % 3}
    assert split(saved(x, y, **test)).num_test_copies == 0


CLASSES = np.arange(240) % 3


@pytest.mark.parametrize("column", [CLASSES, 0.5 - CLASSES, np.eye(3)[CLASSES][:, 1:]])
def test_the_labels_among_an_arrays_features_are_a_question(column):
    source = saved(np.c_[X, column], CLASSES)
    with pytest.raises(idsam.InputError, match="the labels can be read off column4"):
        split(source)
    data = split(source, numbers=("column4",))
    assert len(data.train) == 192


def test_a_feature_that_only_separates_the_classes_raises_no_question():
    data = split(saved(np.c_[X, 50 * CLASSES + X[:, 0], CLASSES == 0, 0 * CLASSES], CLASSES))
    assert remembered(data.train, data.test) == 1


def test_a_run_of_format_3_goes_on_as_it_began():
    """Today both its shared groups and its label -1 would be questions."""
    test = {"x_test": X[IS_FIRST], "y_test": CLASSES[IS_FIRST] - 1, "groups_test": np.arange(60)}
    source = saved(X[~IS_FIRST], CLASSES[~IS_FIRST] - 1, groups=PATIENT[~IS_FIRST], **test)
    config = with_fields(config_of(source), {"max_steps": 1, "dropout.keep_prob": 1})
    idsam.train(with_fields(config, {"data.test_groups": "all", "data.questions": "skip"}), "run")
    record = json.loads(Path("run/config.json").read_text()) | {"format_version": 3}
    for name in ("blank_groups", "test_groups", "questions"):
        del record["data"][name]
    record["overrides"]["fields"] = ["data.source", "max_steps", "dropout.keep_prob"]
    Path("run/config.json").write_text(json.dumps(record))
    summary = idsam.train(with_fields(config, {"max_steps": 2}), "run")
    assert (summary.steps, summary.num_examples["test"]) == (2, 60)
    assert "not one on new groups" in summary.caveats[0]
