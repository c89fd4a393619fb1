import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import idsam
from idsam.studies.sweep.plan import read_plan
from idsam.studies.sweep.varying import parse_vary
from idsam.workdir.records import read_summary
from tests.helpers import TINY, flags, stripes


def test_values_are_read_as_their_fields_are():
    texts = ["sam.rho=0, 0.05", "model.hidden=(8,4),[2],16", "augment.flip=False,true"]
    assert parse_vary([*texts, "dropout.keep_prob=None,1", "sam.rho=1"]) == {
        "sam.rho": [0, 0.05, 1],
        "model.hidden": [(8, 4), (2,), ("16",)],
        "augment.flip": [False, True],
        "dropout.keep_prob": [None, 1],
    }


def test_a_grid_is_paired_reported_and_repeatable(command):
    (x, y), (x_test, y_test) = stripes(64), stripes(24, seed=1)
    # Without the stripes there is nothing to learn, so the runs' accuracies differ.
    np.savez("noise.npz", x_train=x % 50, y_train=y, x_test=x_test % 50, y_test=y_test)
    fields = flags(TINY | {"data.source": "noise.npz"})
    vary = ["--vary=data.split_seed=3,4", "--vary=dropout.keep_prob=1,0.2"]
    status, _, err = command("sweep", "--config=custom", *fields, *vary, "--workdir=s", "--seeds=3")
    assert status == 0, err
    made = idsam.report("s")
    runs = pd.read_csv(made.csv).set_index(["data.split_seed", "dropout.keep_prob", "seed"])
    assert len(runs) == runs.test_loss.nunique() == 12
    accuracy = 100 * runs.sort_index().test_accuracy

    def interval(gains, pairs=1):
        """Three arms and two main effects share the 5%. One example's worth bounds the spread."""
        error = max(gains.std(), 100 / 24 / np.sqrt(6 * pairs)) / np.sqrt(3)
        low, high = stats.t.interval(1 - 0.05 / 5, 2, gains.mean(), error)
        return f"{gains.mean():+.2f} ({low:+.2f} to {high:+.2f})"

    table = pd.DataFrame(made.comparisons.rows, columns=made.comparisons.header)
    found = table.set_index(["data.split_seed", "dropout.keep_prob"])["Difference (points)"]
    assert len(found) == 6
    assert found["4", "0.2"] == interval(accuracy[4, 0.2] - accuracy[3, 1.0])
    by_rate = accuracy.groupby(["dropout.keep_prob", "seed"]).mean()
    assert found["(mean)", "0.2"] == interval(by_rate[0.2] - by_rate[1.0], pairs=2)
    assert "baseline (data.split_seed=3 dropout.keep_prob=1.0)" in made.verdict[0]

    status, out, _ = command("report", "s", "--baseline=dropout.keep_prob=0.2")
    assert (status, "was chosen for this report" in out) == (0, True)
    assert interval(accuracy[4, 1.0] - accuracy[3, 0.2]) in out
    assert interval(by_rate[1.0] - by_rate[0.2], pairs=2) in out
    for flag, message in [
        ("dropout.keep_prob=0.3", "No arm has data.split_seed=3 dropout.keep_prob=0.3"),
        ("sam.rho=0", "It varies data.split_seed, dropout.keep_prob"),
        ("data.split_seed=3,4", "Give it one"),
    ]:
        assert message in command("report", "s", f"--baseline={flag}")[2]
    assert Path("s/figures/full-paired.png").exists()

    printed = re.findall(r"To repeat it alone: python -m idsam.main (.*)", err)[-1]
    assert command("train", *shlex.split(printed), "--workdir=alone")[0] == 0
    last = Path("s/full/data.split_seed=4,dropout.keep_prob=0.2/seed=2")
    assert read_summary(last) == read_summary(Path("alone"))


def test_rules_are_arms_and_a_bad_p_prime_is_left_out(tiny):
    vary = {"dropout.rule": ["search", "thesis", "auto"]}
    idsam.sweep(tiny({"id.value": 4.0}), "s", seeds=1, vary=vary)  # Its keep probability gives way.
    made = idsam.report("s")
    runs = pd.read_csv(made.csv)
    assert runs["dropout.rule"].tolist() == ["search", "auto"]
    assert runs.status.tolist() == ["finished"] * 2
    assert Path("s/full/dropout.rule=search/seed=0/trials").is_dir()
    assert Path("s/figures/full-keep-prob.png").exists()
    assert "dropout.rule=thesis (full) is left out" in made.verdict[-1]


def test_the_table_has_the_dimension_behind_p_prime_and_the_arms_that_are_one(tiny):
    vary = {"dropout.keep_prob": [1, None], "dropout.rule": ["none", "thesis"]}
    idsam.sweep(tiny({"id.value": 1.0, "max_steps": 1}), "s", seeds=1, vary=vary)
    table = idsam.report("s", baseline={"dropout.keep_prob": None}).comparisons
    columns = ["dropout.keep_prob", "dropout.rule", "Keep", "Dimension", "p'", "Verdict"]
    assert pd.DataFrame(table.rows, columns=table.header)[columns].to_numpy().tolist() == [
        ["None", "none", "1.000", "1.0", "0.521", "baseline"],
        ["1.0", "none", "", "", "", "the same run as above"],
        ["1.0", "thesis", "", "", "", "the same run as above"],
        ["None", "thesis", "0.521", "1.0", "0.521", "no verdict: cut short"],
        ["1.0", "(mean)", "", "", "", "no verdict: cut short"],
        ["(mean)", "thesis", "", "", "", "no verdict: cut short"],
    ]


def test_values_can_be_added_but_the_fields_and_the_baseline_stay(tiny):
    def plan(**options):
        idsam.sweep(tiny(), "s", plan_only=True, **options)
        return [arm.label for arm in read_plan(Path("s")).arms]

    plan(vary={"sam.rho": [0.1, 0]})
    labels = plan(vary={"sam.rho": [0.1, 0.2, 0.0]})
    assert labels == ["sam.rho=0.1, baseline", "sam.rho=0.0", "sam.rho=0.2"]
    assert "No verdict" in idsam.report("s").verdict[0]
    with pytest.raises(idsam.InputError, match=r"The baseline in s is sam\.rho=0\.1"):
        plan(vary={"sam.rho": [0.2]})
    for other in ({}, {"sam.m": [4]}):
        with pytest.raises(idsam.InputError, match=r"varies sam\.rho"):
            plan(vary=other)


def test_paths_and_letter_case_give_separate_folders_inside_the_sweep(tiny):
    sources = [f"../{Path.cwd().name}/a.npz", "b.npz", "B.npz"]
    for seed, source in enumerate(sources):
        np.savez(source, x=stripes(20, seed)[0], y=np.arange(20) % 2)
    idsam.sweep(tiny({"data.source": None}), "s", vary={"data.source": sources}, plan_only=True)
    names = {arm.name.lower() for arm in read_plan(Path("s")).arms}
    assert len(names) == 3
    assert not any("/" in name for name in names)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--vary=sam.roh=0,1", "Did you mean sam.rho"),
        ("--vary=sam.rho", "lacks a value"),
        ("--vary=sam.rho=0,high", "cannot be used"),
        ("--vary=sam.rho=0,-1", "at least 0"),
        ("--vary=seed=0,1", "--seeds"),
        ("--vary=batch_size=8,800", "fewer than batch_size=800"),
        ("--vary=sam.rho=0,1 --keep-probs=0.5", "leave out --keep-probs"),
    ],
)
def test_a_bad_arm_is_refused_before_anything_is_written(command, stripes_file, flag, message):
    fields = flags(TINY | {"data.source": stripes_file})
    status, _, err = command("sweep", "--config=custom", *fields, *flag.split(), "--workdir=s")
    assert (status, message in err, Path("s").exists()) == (1, True, False), err
