import csv
import dataclasses
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import idsam
from idsam.studies.sweep import plan as plans
from idsam.studies.sweep.arms import BASELINE, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.baseline import with_baseline
from idsam.studies.sweep.comparisons import best_arm
from idsam.studies.sweep.confusion import Confusion, confusion_table
from idsam.studies.sweep.figures import scenario_charts
from idsam.studies.sweep.results import Outcome, Results, read_results
from idsam.studies.sweep.varying import varied_arms
from idsam.studies.sweep.verdict import verdict
from idsam.workdir.records import Summary
from tests.helpers import TINY, flags, stripes

GIVEN = {"dropout.keep_prob": None, "dropout.rule": "thesis", "id.value": 1.0, "max_steps": 4}


def test_the_report(tiny, command, stripes_file):
    shutil.copy(stripes_file, "<b>$x_1$.npz")
    fields = {"data.source": "<b>$x_1$.npz", "eval.times": 7, "data.train_size": 40}
    idsam.sweep(tiny(GIVEN | fields), "<b>=1+1", seeds=2)
    status, out, _ = command("report", "<b>=1+1")
    assert status == 0
    assert out.startswith("No verdict: max_steps cut the runs short, at 4 of 10 steps.")
    assert "± is the 95% interval" in out
    page = Path("<b>=1+1/report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;$x_1$.npz" in page
    assert page.count("Examples: 40 train, ") == 1
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 6
    rows = read_csv("<b>=1+1/report.csv")
    assert {(row["status"], row["steps"], row["total_steps"]) for row in rows} == {
        ("cut short", "4", "10")
    }
    result = json.loads(Path("<b>=1+1/full/keep=1/seed=1/result.json").read_text())
    assert (len(rows), float(rows[3]["test_loss"])) == (6, result["test_loss"])
    pairs = [row for row in read_csv("<b>=1+1/confusion.csv") if row["keep_prob"] == "1.0"]
    assert sum(int(row["count"]) for row in pairs) == 2 * 24
    [alone] = idsam.report("<b>=1+1/full/keep=1/seed=1").verdict
    assert "single run. It was cut short by max_steps, at 4 of 10 steps." in alone


def test_a_runs_confusion_matrix_and_balanced_accuracy(tiny, command):
    names = np.array(["<i>flat", "=[/upright]"])
    (x, y), x_test, y_test = stripes(64), stripes(24, seed=1)[0], np.arange(24) % 4 // 3
    np.savez("uneven.npz", x_train=x, y_train=names[y], x_test=x_test, y_test=names[y_test])
    fields = TINY | {"data.source": "uneven.npz"}
    printed = command("train", "--config=custom", *flags(fields), "--workdir=run")[1]
    predicted = names[idsam.predict("run", x_test).classes]
    matrix = metrics.confusion_matrix(names[y_test], predicted)
    balanced = metrics.balanced_accuracy_score(names[y_test], predicted)
    assert matrix[0, 1] != matrix[1, 0]
    assert balanced != np.trace(matrix) / 24
    assert f"(balanced {balanced:.2%})" in printed

    out = command("report", "run")[1]
    assert f"(balanced {balanced:.2%})" in " ".join(out.split())
    for name, row in zip(names, matrix, strict=True):
        assert [name, *map(str, row)] in [line.split() for line in out.splitlines()]
    assert "<th>&lt;i&gt;flat</th>" in Path("run/report.html").read_text()
    assert {row["true"] for row in read_csv("run/confusion.csv")} == {"<i>flat", "'=[/upright]"}
    [row] = read_csv("run/report.csv")
    assert (row["status"], float(row["test_balanced_accuracy"])) == ("finished", balanced)


def test_of_many_classes_those_in_the_most_mistakes_are_shown():
    counts = Counter({(label, label): 5 for label in range(5)})
    counts |= {(3, 1): 9, (1, 0): 2, (4, 2): 1}
    arm = Arm.keeping("full", 0.5, PRIMARY)
    table = confusion_table(Confusion(list("abcde"), counts, 1), arm, max_classes=2)
    assert table.header == ["True class", "b", "d", "Any other"]
    assert table.rows == [["b", "5", "0", "2"], ["d", "9", "5", "0"]]


def summary(**fields):
    """A finished run's, with 10,000 test examples."""
    unset = dict.fromkeys(field.name for field in dataclasses.fields(Summary))
    usual = {"steps": 896, "total_steps": 896, "num_examples": {"test": 10**4}, "environment": {}}
    return Summary(**unset | usual | {"train_accuracy": 1.0, "caveats": []} | fields)


def simulated(test_accuracies, validation=(0.5, 0.5), model="wrn", role=PRIMARY):
    """Results in which p', or another arm, and the baseline got the accuracies, seed by seed."""
    arms = (Arm.keeping("full", 0.5, role), Arm.keeping("full", 0.7, BASELINE))
    outcomes = [
        Outcome(
            arm,
            seed,
            "finished",
            summary(test_accuracy=value, test_loss=arm.keep_prob, validation_accuracy=v),
            [],
        )
        for arm, values, v in zip(arms, test_accuracies, validation, strict=True)
        for seed, value in enumerate(values)
    ]
    plan = plans.Plan("", (), arms, tuple(range(len(outcomes) // 2)), ())
    return Results({"model": {"name": model}}, plan, outcomes)


def read_csv(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_the_verdicts_error_rate_and_power(seeds):
    rng, trials = np.random.default_rng(seeds), 1000

    def verdict_with(gain):
        shared, own = rng.normal(0.5, 0.03, seeds), rng.normal(0, 0.005, (2, seeds))
        return verdict(simulated((shared + own + [[gain], [0]]).round(4)))[0]

    null = [verdict_with(0) for _ in range(trials)]
    stated = [re.search(r"of the time is ([\d.]+) points", text) for text in null]
    false_claims = np.mean([not text.startswith("Inconclusive") for text in null])
    assert false_claims == pytest.approx(0.05, abs=3 * np.sqrt(0.05 * 0.95 / trials))
    found = [verdict_with(float(size[1]) / 100).startswith("p' helped") for size in stated if size]
    assert np.mean(found) == pytest.approx(0.8, abs=3.5 * np.sqrt(0.8 * 0.2 / trials))


def test_the_verdicts_words():
    assert verdict(simulated([[0.9], [0.1]]))[0].startswith("No verdict: one seed")
    results = simulated([[0.50, 0.61, 0.70], [0.60, 0.70, 0.81]], validation=(0.9, 0.8))
    assert verdict(results)[0].startswith("p' hurt")
    assert "-10.00 (-12.48 to -7.52) points" in verdict(results)[0]
    assert best_arm(results, "full").label == PRIMARY  # Though it is the worse on test.
    assert "heads keep 0.5" in verdict(simulated([[0.9], [0.1]], model="ensnet"))[-1]
    assert "heads" not in " ".join(verdict(results))


def test_the_figures_pair_by_seed_and_draw_no_curve_through_one_point(tiny):
    idsam.sweep(tiny(GIVEN), "sweep", seeds=2)
    results = read_results(Path("sweep"))
    charts = {each.name: each.figure for each in scenario_charts(results, "full")}
    assert list(charts) == ["full-accuracy", "full-paired", "full-gap", "full-calibration"]

    results = simulated([[0.50, 0.61, 0.70], [0.60, 0.70, 0.81]])
    del results.outcomes[3]  # The baseline's first seed.
    paired = next(p for p in scenario_charts(results, "full") if p.name == "full-paired")
    [seeds] = [x for x in paired.figure.axes[0].lines if list(x.get_xdata()) == [0.5, 0.5]]
    assert seeds.get_ydata() == pytest.approx([-9, -11])


@pytest.mark.parametrize(("worst", "scale"), [(0.89, "linear"), (0.4, "symlog")])
def test_a_collapsed_arm_does_not_flatten_the_paired_figure(worst, scale):
    results = simulated([[worst, worst + 0.01, worst], [0.9, 0.9, 0.9]])
    paired = next(p for p in scenario_charts(results, "full") if p.name == "full-paired")
    [axes] = paired.figure.axes
    assert axes.get_yscale() == scale
    assert ("logarithmic" in axes.get_ylabel()) == (scale == "symlog")
    assert axes.get_ylim()[0] < 100 * (worst - 0.9) < 0 < axes.get_ylim()[1] < 5


def test_two_seeds_stay_legible():
    results = simulated([[0.10, 0.25], [0.20, 0.22]])
    chart = next(each for each in scenario_charts(results, "full") if each.name == "full-accuracy")
    low, high = chart.figure.axes[0].get_ylim()
    assert -5 < low < 10 < 25 < high < 45


def test_without_p_prime_the_baseline_is_set_against_no_dropout():
    accuracies = [[0.50, 0.61, 0.70], [0.60, 0.70, 0.81]]
    first, second, third = verdict(simulated(accuracies, role=NO_DROPOUT))
    assert first.startswith("No verdict: p' at k=5 is not among the arms")
    assert "with no dropout is +10.00 (+7.52 to +12.48) points" in second
    assert third.startswith("No arm is best")


def test_a_run_without_a_test_split_reports_its_training_accuracy():
    results = simulated([[None], [None]])
    del results.outcomes[1]
    assert "training accuracy 100.00% (there is no test split)" in verdict(results)[0]
    assert not list(scenario_charts(results, "full"))


def test_p_prime_can_be_set_against_another_rate():
    results = simulated([[0.50, 0.61, 0.70], [0.60, 0.70, 0.81]])
    other = Arm.keeping("full", 1.0, NO_DROPOUT)
    runs = [
        dataclasses.replace(run, arm=other) for run in simulated([[0.4, 0.5, 0.61]] * 2).outcomes
    ]
    plan = dataclasses.replace(results.plan, arms=(other, *results.plan.arms))
    results = Results(results.config, plan, results.outcomes + runs[3:])
    first = verdict(with_baseline(results, {"dropout.keep_prob": 1}))[0]
    assert first.startswith("p' helped")
    assert "baseline's (keep 1.00, drop 0.00) is +10.00 (+7.52 to +12.48)" in first


def test_a_grids_chance_of_any_false_claim_stays_within_five_percent():
    rng, arms = np.random.default_rng(0), tuple(varied_arms("full", {"a": (0, 1), "b": (0, 1, 2)}))
    plan = plans.Plan("", (), arms, (0, 1, 2), (), varied=("a", "b"))

    def claims(gain):
        runs = [
            Outcome(arm, seed, "finished", summary(test_accuracy=score, test_loss=score), [])
            for arm in arms
            for seed, score in enumerate(rng.normal(0.5 + gain * arm.overrides["a"], 0.005, 3))
        ]
        text = " ".join(verdict(Results({"model": {"name": "mlp"}}, plan, runs)))
        return re.findall(r"((?:\w=\d )+)(?:helped|hurt)", text)

    assert np.mean([bool(claims(0)) for _ in range(200)]) < 0.05 + 2 * np.sqrt(0.05 * 0.95 / 200)
    assert claims(0.3) == ["a=1 b=0 ", "a=1 b=1 ", "a=1 b=2 ", "a=1 "]
