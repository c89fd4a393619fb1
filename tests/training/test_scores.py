import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics

from idsam.training.scores import accuracy_interval, score_predictions


def scored(probabilities, labels):
    probabilities = np.asarray(probabilities)
    classes, num_classes = probabilities.argmax(axis=1), probabilities.shape[1]
    return score_predictions(classes, np.log(probabilities), np.asarray(labels), num_classes)


@pytest.mark.parametrize("num_classes", [2, 5])
def test_the_scores_are_scikit_learns(num_classes):
    rng = np.random.default_rng(num_classes)
    labels = np.minimum(rng.geometric(0.5, 300) - 1, num_classes - 1)
    logits = np.eye(num_classes)[labels] + rng.normal(size=(300, num_classes))
    probabilities = special.softmax(logits, axis=1)
    scores, classes = scored(probabilities, labels), probabilities.argmax(axis=1)
    assert scores.accuracy == metrics.accuracy_score(labels, classes)
    assert scores.loss == pytest.approx(metrics.log_loss(labels, probabilities))
    assert scores.recalls == pytest.approx(metrics.recall_score(labels, classes, average=None))
    balanced = metrics.balanced_accuracy_score(labels, classes)
    assert scores.balanced_accuracy == pytest.approx(balanced)
    confusion = metrics.confusion_matrix(labels, classes)
    assert scores.confusion == [[i, j, confusion[i, j]] for i, j in np.argwhere(confusion)]
    wilson = stats.binomtest(np.trace(confusion), 300).proportion_ci(method="wilson")
    assert scores.accuracy_interval == pytest.approx(list(wilson))
    auc = metrics.roc_auc_score(labels, probabilities[:, 1]) if num_classes == 2 else None
    assert scores.auc == pytest.approx(auc)


def test_the_calibration_error_weighs_each_bin_by_its_size():
    scores = scored([[0.95, 0.05]] * 4 + [[0.35, 0.65]], [0, 0, 0, 1, 1])
    assert [each["count"] for each in scores.calibration] == [1, 4]
    assert scores.calibration_error == pytest.approx((4 * (0.95 - 0.75) + (1 - 0.65)) / 5)


def test_a_class_that_is_not_tested_withholds_the_balanced_accuracy_and_the_auc():
    scores = scored([[0.9, 0.1]] * 3, [0, 0, 0])
    assert (scores.recalls, scores.balanced_accuracy, scores.auc) == ([1, None], None, None)


@pytest.mark.parametrize("spread", [0.0, 0.15, 0.3])
def test_the_interval_covers_the_accuracy_when_a_group_is_right_or_wrong_together(spread):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(20), 10)
    ends = []
    for _ in range(400):
        by_group = 0.7 + spread * rng.choice([-1, 1], 20)
        ends.append(accuracy_interval(rng.random(200) < by_group[groups], groups))
    low, high = np.transpose(ends)
    assert np.mean((low < 0.7) & (high > 0.7)) > 0.92
    true_error = np.sqrt((0.21 + 9 * spread**2) / 200)
    assert np.median(high - low) == pytest.approx(2 * 1.96 * true_error, rel=0.15)
