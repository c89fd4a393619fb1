"""A sweep's or a run's report: one page, one CSV file and a short table."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

from idsam.common.tables import write_csv
from idsam.runs.config import flatten
from idsam.studies.formatting import percent, points
from idsam.studies.page import Section, Table, write_page
from idsam.studies.statistics import holm
from idsam.studies.sweep.figures import scenario_pictures
from idsam.studies.sweep.results import Results, read_results
from idsam.studies.sweep.verdict import SCENARIO_NAMES, exploratory, verdict

_SCORES = (
    *("steps", "train_accuracy", "validation_accuracy", "test_accuracy"),
    *("train_loss", "validation_loss", "test_loss", "test_calibration_error"),
)


@dataclass(frozen=True)
class Report:
    verdict: list[str]
    table: Table
    page: Path
    csv: Path


def report(workdir: str | os.PathLike[str]) -> Report:
    """Write `report.html`, `report.csv` and `figures/` into a sweep's or a run's directory."""
    folder = Path(workdir).expanduser()
    results = read_results(folder)
    made = Report(verdict(results), _arms(results), folder / "report.html", folder / "report.csv")
    sections = [
        *(_scenario(results, name) for name in results.plan.scenarios),
        Section("Numbers", tables=_with_rows(made.table, _comparisons(results), _missing(results))),
        Section("How it was run", tables=_with_rows(*_settings(results))),
    ]
    write_page(made.page, f"Dropout report: {folder.resolve().name}", made.verdict, sections)
    _write_runs(made.csv, results)
    return made


def _scenario(results: Results, name: str) -> Section:
    # A config may take a subset in either scenario, so the name alone does not give the size.
    sizes = dict.fromkeys(
        ", ".join(f"{count:,} {split}" for split, count in summary.num_examples.items())
        for arm in results.arms(name)
        for summary in results.finished(arm).values()
    )
    paragraphs = [f"Examples: {each}." for each in sizes]
    return Section(SCENARIO_NAMES[name], paragraphs, list(scenario_pictures(results, name)))


def _with_rows(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows]


def _arms(results: Results) -> Table:
    fields = ("train_accuracy", "validation_accuracy", "test_accuracy", "test_calibration_error")
    return Table(
        "Accuracy in percent, ± the 95% interval over seeds. Training accuracy is taken with "
        "dropout and augmentation off. ECE is the expected calibration error on the test split.",
        ["Scenario", "Arm", "Keep", "Drop", "Seeds", "Training", "Validation", "Test", "ECE"],
        [
            [
                *(arm.scenario, arm.label, f"{arm.keep_prob:.3f}", f"{1 - arm.keep_prob:.3f}"),
                f"{len(results.finished(arm))}/{len(results.plan.seeds)}",
                *(percent(results.values(arm, field)) for field in fields),
            ]
            for arm in results.plan.arms
        ],
    )


def _comparisons(results: Results) -> Table:
    found = [each for name in results.plan.scenarios for each in exploratory(results, name)]
    corrected = holm([each.difference.p_value for each in found])
    return Table(
        "Exploratory comparisons of test accuracy, paired by seed. The 95% intervals are not "
        "corrected for their number; the p-values are (Holm).",
        ["Scenario", "Arm", "Against", "Seeds", "Difference (points)", "Corrected p"],
        [
            [
                each.arm.scenario,
                *(f"{arm.label} ({arm.keep_prob:.2f})" for arm in (each.arm, each.reference)),
                str(each.difference.count),
                points(each.difference),
                "-" if math.isnan(p_value) else f"{p_value:.3f}",
            ]
            for each, p_value in zip(found, corrected, strict=True)
        ],
    )


def _missing(results: Results) -> Table:
    rows = [
        [
            each.arm.scenario,
            each.arm.label,
            f"{each.arm.keep_prob:.3f}",
            str(each.seed),
            each.status,
        ]
        for each in results.outcomes
        if each.status != "finished"
    ]
    return Table("Runs that are missing.", ["Scenario", "Arm", "Keep", "Seed", "Status"], rows)


def _settings(results: Results) -> list[Table]:
    form = results.config["id"]["method"]
    dimensions = [
        [each.scenario, form, str(each.k), f"{each.value:.2f}", f"{each.p_prime:.3f}"]
        for each in results.plan.dimensions
    ]
    environments = (each.summary.environment for each in results.outcomes if each.summary)
    versions = list(dict.fromkeys(item for each in environments for item in each.items()))
    settings = [[name, str(value)] for name, value in flatten(results.config) if value is not None]
    return [
        Table("The intrinsic dimension.", ["Scenario", "Form", "k", "Dimension", "p'"], dimensions),
        Table("Versions and hardware.", ["Name", "Value"], versions),
        Table("Settings.", ["Field", "Value"], settings),
    ]


def _write_runs(path: Path, results: Results) -> None:
    header = ["scenario", "arm", "keep_prob", "drop_rate", "seed", "status", *_SCORES]
    rows = (
        [
            *(
                each.arm.scenario,
                each.arm.label,
                each.arm.keep_prob,
                round(1 - each.arm.keep_prob, 9),
            ),
            *(each.seed, each.status),
            *(getattr(each.summary, field, None) for field in _SCORES),
        ]
        for each in results.outcomes
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, header, rows)
