"""Labels mean what their owner meant, or are named in a message."""

import logging
from pathlib import Path

import numpy as np
import pytest

import idsam
from tests.helpers import stripes, write_folder

X, Y = stripes(64)
X_TEST, Y_TEST = stripes(24, seed=1)


@pytest.fixture
def run(tiny):
    def train(y_train=Y, y_test=Y_TEST, **fields):
        np.savez("data.npz", x_train=X, y_train=y_train, x_test=X_TEST, y_test=y_test)
        return idsam.train(tiny({"data.source": "data.npz", "max_steps": 1} | fields), "run")

    return train


def with_first(labels, count, label):
    return np.where(np.arange(len(labels)) < count, label, labels)


def test_the_log_shows_the_splits_with_their_classes_and_counts(run, caplog):
    run(with_first(Y, 4, 0))
    before_training = caplog.text.partition("Training ")[0]
    assert "Train split: 64 examples of 2 classes (0: 34, 1: 30)" in before_training
    assert "Test split: 24 examples of 2 classes (0: 12, 1: 12)" in before_training


def test_a_minus_one_that_training_lacks_marks_unlabelled_rows(run):
    summary = run(y_test=with_first(Y_TEST, 4, -1))
    assert (summary.num_examples["test"], summary.class_names) == (20, ["0", "1"])


def test_a_test_split_without_any_label_is_replaced(run):
    assert run(y_test=np.full(24, -1)).num_examples == {"train": 51, "test": 13}


def test_a_minus_one_in_training_is_a_question(run):
    for fields in ({}, {"data.unlabelled": -2}):
        with pytest.raises(idsam.InputError, match=r"unlabelled=-1.*categories=labels"):
            run(with_first(Y, 8, -1), **fields)
    assert run(with_first(Y, 8, -1), **{"data.categories": "labels"}).class_names == [
        "-1",
        "0",
        "1",
    ]
    Path("run").rename("first")
    summary = run(with_first(Y, 8, -1), **{"data.unlabelled": -1})
    assert (summary.num_examples["train"], summary.class_names) == (56, ["0", "1"])


def test_minus_and_plus_one_need_no_warning(run, caplog):
    assert run(2 * Y - 1, 2 * Y_TEST - 1).class_names == ["-1", "1"]
    assert max(record.levelno for record in caplog.records) == logging.INFO


def test_a_test_class_that_training_lacks_is_named(run):
    [caveat] = run(y_test=with_first(Y_TEST, 2, 7)).caveats
    assert "The training split has no example of '7'" in caveat


@pytest.mark.parametrize(
    ("test_names", "message"),
    [(["cat", "Dog"], "'cat' where the training split has 'Cat'"), (["mixed"] * 2, "mixed")],
)
def test_test_folders_that_cannot_be_meant_are_refused(tiny, test_names, message):
    write_folder(Path("photos/train"), X[:16], np.array(["Cat", "Dog"])[Y[:16]])
    write_folder(Path("photos/test"), X[:4], np.array(test_names)[Y[:4]])
    with pytest.raises(ValueError, match=message):
        idsam.train(tiny({"data.source": "photos"}), "run")


def test_pictures_of_another_contrast_are_a_caveat_of_a_test_and_a_question_of_predict(tiny):
    faint = 0.3 * X_TEST + 90
    np.savez("data.npz", x_train=X, y_train=Y, x_test=faint, y_test=Y_TEST)
    [caveat] = idsam.train(tiny({"data.source": "data.npz", "max_steps": 1}), "run").caveats
    assert "times the contrast" in caveat
    with pytest.raises(idsam.InputError, match=r"times the contrast.*--allow-other-range"):
        idsam.predict("run", faint)
    insisted = idsam.predict("run", faint.round(), allow_other_range=True)
    as_bytes = idsam.predict("run", faint.round().astype(np.uint8))
    np.testing.assert_allclose(insisted.probabilities, as_bytes.probabilities, atol=1e-6)
