import csv
import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import idsam
from idsam.studies.sweep import plan as plans
from idsam.studies.sweep.figures import scenario_pictures
from idsam.studies.sweep.results import Outcome, Results, read_results
from idsam.studies.sweep.verdict import best_arm, verdict

GIVEN = {"dropout.keep_prob": None, "id.value": 1.0, "max_steps": 4}


def test_the_report(tiny, command, stripes_file):
    shutil.copy(stripes_file, "<b>$x_1$.npz")
    fields = {"data.source": "<b>$x_1$.npz", "eval.times": 7, "data.train_size": 40}
    idsam.sweep(tiny(GIVEN | fields), "<b>=1+1", seeds=2)
    status, out, _ = command("report", "<b>=1+1")
    assert status == 0
    assert "2 paired seeds" in " ".join(out.split())
    page = Path("<b>=1+1/report.html").read_text()
    assert "<b>" not in page
    assert "&lt;b&gt;$x_1$.npz" in page
    assert page.count("Examples: 40 train, ") == 1
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 6
    with Path("<b>=1+1/report.csv").open() as file:
        rows = list(csv.DictReader(file))
    result = json.loads(Path("<b>=1+1/full/keep=1/seed=1/result.json").read_text())
    assert (len(rows), float(rows[3]["test_loss"])) == (6, result["test_loss"])
    assert "single run" in idsam.report("<b>=1+1/full/keep=1/seed=1").verdict[0]


def simulated(test_accuracies, validation=(0.5, 0.5), model="wrn"):
    """Results in which p' and the baseline got the given accuracies, seed by seed."""
    arms = (plans.Arm("full", 0.5, (plans.PRIMARY,)), plans.Arm("full", 0.7, (plans.BASELINE,)))
    outcomes = [
        Outcome(
            arm,
            seed,
            "finished",
            SimpleNamespace(
                train_accuracy=1.0,
                test_accuracy=value,
                validation_accuracy=v,
                num_examples={"test": 10**4},
            ),
            [],
        )
        for arm, values, v in zip(arms, test_accuracies, validation, strict=True)
        for seed, value in enumerate(values)
    ]
    plan = plans.Plan("", (), arms, tuple(range(len(outcomes) // 2)), ())
    return Results({"model": {"name": model}}, plan, outcomes)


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
    assert best_arm(results, "full").label == plans.PRIMARY  # Though it is the worse on test.
    assert "heads keep 0.5" in verdict(simulated([[0.9], [0.1]], model="ensnet"))[-1]
    assert "heads" not in " ".join(verdict(results))


def test_the_figures_pair_by_seed_and_draw_no_curve_through_one_point(tiny):
    idsam.sweep(tiny(GIVEN), "sweep", seeds=2)
    results = read_results(Path("sweep"))
    pictures = {each.name: each.figure for each in scenario_pictures(results, "full")}
    assert list(pictures) == ["full-accuracy", "full-paired", "full-gap", "full-calibration"]

    results = simulated([[0.50, 0.61, 0.70], [0.60, 0.70, 0.81]])
    del results.outcomes[3]  # The baseline's first seed.
    paired = next(p for p in scenario_pictures(results, "full") if p.name == "full-paired")
    [seeds] = [x for x in paired.figure.axes[0].lines if list(x.get_xdata()) == [0.5, 0.5]]
    assert seeds.get_ydata() == pytest.approx([-9, -11])


@pytest.mark.parametrize(("worst", "scale"), [(0.89, "linear"), (0.4, "symlog")])
def test_a_collapsed_arm_does_not_flatten_the_paired_figure(worst, scale):
    results = simulated([[worst, worst + 0.01, worst], [0.9, 0.9, 0.9]])
    paired = next(p for p in scenario_pictures(results, "full") if p.name == "full-paired")
    [axes] = paired.figure.axes
    assert axes.get_yscale() == scale
    assert ("logarithmic" in axes.get_ylabel()) == (scale == "symlog")
    assert axes.get_ylim()[0] < 100 * (worst - 0.9) < 0 < axes.get_ylim()[1] < 5
