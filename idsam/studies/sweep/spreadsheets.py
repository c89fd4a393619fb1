"""The report's CSV files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from idsam.common.tables import write_csv
from idsam.studies.sweep.confusion import confusion_of
from idsam.studies.sweep.results import Results

# Programs may read the columns by position, so a new one goes last.
_SCORES = (
    *("steps", "train_accuracy", "validation_accuracy", "test_accuracy"),
    *("train_loss", "validation_loss", "test_loss", "test_calibration_error"),
    *("test_balanced_accuracy", "total_steps"),
)
_TIMES = ("seconds", "examples_per_second")


def write_runs(path: Path, results: Results) -> None:
    rows, varied = [], results.plan.varied
    for run in results.outcomes:
        rates = [run.keep_prob, run.keep_prob and round(1 - run.keep_prob, 9)]
        scores = [getattr(run.summary, field, None) for field in _SCORES]
        values = [run.arm.overrides[field] for field in varied]
        times = [getattr(run.summary, field, None) for field in _TIMES]
        identity = [run.arm.scenario, run.arm.label, *rates, run.seed, run.status]
        rows.append([*identity, *scores, *values, *times])
    header = ["scenario", "arm", "keep_prob", "drop_rate", "seed", "status", *_SCORES, *varied]
    _write(path, [*header, *_TIMES], rows)


def write_confusions(path: Path, results: Results) -> None:
    """One row for each arm and each pair of classes that occurred, if any run recorded them."""
    rows = []
    for arm in results.plan.arms:
        if confusion := confusion_of(results, arm):
            names = confusion.class_names
            source = [arm.scenario, arm.label, results.keep_prob(arm), confusion.num_runs]
            rows += [
                [*source, names[true], names[predicted], count]
                for (true, predicted), count in sorted(confusion.counts.items())
            ]
    if rows:
        _write(path, ["scenario", "arm", "keep_prob", "seeds", "true", "predicted", "count"], rows)


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, header, rows)
