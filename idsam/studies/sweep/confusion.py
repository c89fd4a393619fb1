"""Which test examples were taken for which class."""

from collections import Counter
from dataclasses import dataclass

from idsam.studies.page import TextTable
from idsam.studies.sweep.arms import Arm
from idsam.studies.sweep.results import Results

MAX_CLASSES = 30


@dataclass(frozen=True)
class Confusion:
    """Sparse, since a thousand classes make a million cells."""

    class_names: list[str]
    counts: Counter[tuple[int, int]]  # By (true class, predicted class).
    num_runs: int


def confusion_of(results: Results, arm: Arm) -> Confusion | None:
    """Summed over the arm's runs that recorded theirs."""
    runs = [run for run in results.finished(arm).values() if run.test_confusion]
    if not runs:
        return None
    counts: Counter[tuple[int, int]] = Counter()
    for run in runs:
        for true, predicted, count in run.test_confusion or ():
            counts[true, predicted] += count
    return Confusion(runs[0].class_names or [], counts, len(runs))


def confusion_table(confusion: Confusion, arm: Arm, max_classes: int = MAX_CLASSES) -> TextTable:
    """The matrix. Of more than `max_classes` classes, it shows those in the most mistakes."""
    names, counts = confusion.class_names, confusion.counts
    totals: Counter[int] = Counter()
    mistakes: Counter[int] = Counter()
    for (true, predicted), count in counts.items():
        totals[true] += count
        if true != predicted:
            mistakes.update({true: count, predicted: count})
    by_mistakes = sorted(range(len(names)), key=mistakes.__getitem__, reverse=True)
    shown = sorted(by_mistakes[:max_classes])

    header = ["True class", *(names[predicted] for predicted in shown)]
    matrix = {true: [counts[true, predicted] for predicted in shown] for true in shown}
    caption = "Confusion matrix of the test split: true classes down, predicted ones across."
    if confusion.num_runs > 1:
        caption += f" Summed over {confusion.num_runs} seeds."
    if len(shown) < len(names):
        header.append("Any other")
        matrix = {true: [*row, totals[true] - sum(row)] for true, row in matrix.items()}
        caption += (
            f" Of {len(names):,} classes, these {len(shown)} are in the most mistakes; "
            "confusion.csv has them all."
        )
    return TextTable(
        f"{caption} Arm: {arm.label_with_rate}.",
        header,
        rows=[[names[true], *(f"{count:,}" for count in row)] for true, row in matrix.items()],
        shades=[
            [0, *(count / max(1, totals[true]) for count in row)] for true, row in matrix.items()
        ],
    )
