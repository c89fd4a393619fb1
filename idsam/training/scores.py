"""What a set of predictions is worth."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scores:
    loss: float
    accuracy: float
    accuracy_interval: list[float]  # At 95%.
    recalls: list[float | None]  # By class. A class with no example has none.
    balanced_accuracy: float | None  # Their mean, if every class has one.
    auc: float | None  # With two classes.
    confusion: list[list[int]]  # [true class, predicted class, count], where the count is not 0.
    calibration: list[dict[str, float]]  # Count, confidence and accuracy of each bin in use.
    calibration_error: float  # The mean gap between confidence and accuracy, over the examples.


def score_predictions(
    classes: np.ndarray,
    log_probs: np.ndarray,
    labels: np.ndarray,
    num_classes: int,
    groups: np.ndarray | None = None,
) -> Scores:
    """`groups` gives one number to examples that belong together, such as a patient's visits."""
    rows, is_right = np.arange(len(labels)), classes == labels
    sizes, hits = (np.bincount(labels, weights, num_classes) for weights in (None, is_right))
    recalls = [float(hit / size) if size else None for hit, size in zip(hits, sizes, strict=True)]
    pairs, counts = np.unique(np.column_stack([labels, classes]), axis=0, return_counts=True)
    bins = _calibration_bins(np.exp(log_probs[rows, classes]), is_right)
    gaps = sum(each["count"] * abs(each["confidence"] - each["accuracy"]) for each in bins)
    return Scores(
        loss=-float(log_probs[rows, labels].mean()),
        accuracy=float(is_right.mean()),
        accuracy_interval=accuracy_interval(is_right, rows if groups is None else groups),
        recalls=recalls,
        balanced_accuracy=float(np.mean(hits / sizes)) if sizes.all() else None,
        auc=_auc(log_probs, labels) if num_classes == 2 and sizes.all() else None,
        confusion=np.column_stack([pairs, counts]).tolist(),
        calibration=bins,
        calibration_error=gaps / len(labels),
    )


def accuracy_interval(is_right: np.ndarray, groups: np.ndarray) -> list[float]:
    """Wilson's 95% interval, for as many independent examples as the groups are worth."""
    accuracy, count = is_right.mean(), _effective_count(is_right, groups)
    z = stats.norm.ppf(0.975)
    centre = accuracy + z**2 / (2 * count)
    half_width = z * math.sqrt(accuracy * (1 - accuracy) / count + z**2 / (4 * count**2))
    ends = np.array([centre - half_width, centre + half_width]) / (1 + z**2 / count)
    return ends.clip(0, 1).tolist()


def _effective_count(is_right: np.ndarray, groups: np.ndarray) -> float:
    """The examples of a group tend to be right or wrong together, and so count for fewer."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    count, accuracy = len(is_right), is_right.mean()
    at_worst = count**2 / np.sum(sizes**2)  # If each group were one example, repeated.
    if len(sizes) in (1, count) or accuracy in (0, 1):
        return at_worst
    residuals = np.bincount(group_of, is_right - accuracy)
    variance = len(sizes) / (len(sizes) - 1) * np.sum(residuals**2) / count**2
    # The variance comes from few groups, so it gets Student's margin (Korn and Graubard 1998).
    variance *= (stats.t.ppf(0.975, len(sizes) - 1) / stats.norm.ppf(0.975)) ** 2
    binomial_variance = accuracy * (1 - accuracy) / count
    return max(at_worst, count * binomial_variance / max(variance, binomial_variance))


def _auc(log_probs: np.ndarray, labels: np.ndarray) -> float:
    """How often an example of the second class has higher odds of it than one of the first."""
    log_odds = log_probs[:, 1] - log_probs[:, 0]
    second, first = log_odds[labels == 1], log_odds[labels == 0]
    return float(stats.mannwhitneyu(second, first).statistic / (len(second) * len(first)))


def _calibration_bins(confidence: np.ndarray, is_right: np.ndarray) -> list[dict[str, float]]:
    bin_of = np.digitize(confidence, np.arange(1, _CALIBRATION_BINS) / _CALIBRATION_BINS)
    return [
        {
            "count": int(inside.sum()),
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(is_right[inside].mean()),
        }
        for inside in (bin_of == number for number in np.unique(bin_of))
    ]
