"""A verdict claims only what was measured."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idsam
from idsam.config.fields import with_fields
from tests.helpers import untimed

FIXED = {"model.name": "tests.own:FixedDropout"}


def write_rows(name, seed=0):
    """Every file has the same labels in the same order."""
    rng, y = np.random.default_rng(seed), np.arange(200) % 3
    table = pd.DataFrame(np.eye(5)[y] + rng.normal(size=(200, 5)), columns=list("abcde"))
    table.assign(label=y).to_csv(name, index=False)


def config(changes=()):
    for seed, name in enumerate(["a.csv", "b.csv", "test.csv"]):
        if not Path(name).exists():
            write_rows(name, seed)
    fields = {"data.source": "a.csv", "data.labels": "label", "model.hidden": (8,)}
    fields |= {"batch_size": 16, "num_epochs": 2, "optimizer.weight_decay": 0.0, "eval.times": 1}
    return with_fields(idsam.load_config("table"), fields | dict(changes))


def planned_arms(vary, changes=(), folder="s"):
    idsam.sweep(config(changes), folder, seeds=1, vary=vary, plan_only=True)
    arms = json.loads(Path(folder, "sweep.json").read_text())["arms"]
    return [[tuple(cell.values()) for cell in (arm["overrides"], *arm["same_as"])] for arm in arms]


@pytest.mark.slow
def test_arms_with_other_test_rows_get_no_verdict():
    idsam.sweep(config(), "s", seeds=2, vary={"data.split_seed": [0, 2]})
    made = idsam.report("s")
    assert made.verdict[0].startswith("No verdict: the two sides are scored on other test examples")
    assert re.search(r"is [+-][\d.]+ points\.$", made.verdict[0])  # With no interval.
    assert "Best on the validation split" not in " ".join(made.verdict)
    assert not Path("s/figures/full-paired.png").exists()
    assert "Exploratory comparisons" not in made.page.read_text()


@pytest.mark.parametrize(
    ("vary", "changes", "is_paired"),
    [
        ({"data.source": ["a.csv", "b.csv"]}, {}, False),
        ({"data.test_fraction": [0.2, 0.3]}, {}, False),
        ({"data.fraction": [1, 0.5]}, {}, False),
        ({"eval.max_examples": [None, 30]}, {}, False),
        ({"data.test_source": ["b.csv", "test.csv"]}, {}, False),
        ({"data.train_size": [None, 64]}, {}, True),
        ({"data.ignore": [(), ("a",)]}, {}, True),
        ({"data.source": ["a.csv", "b.csv"]}, {"data.test_source": "test.csv"}, True),
        ({"data.split_seed": [0, 2]}, {"data.test_source": "test.csv"}, True),
    ],
    ids=str,
)
def test_the_splits_decide_what_is_paired_before_anything_trains(vary, changes, is_paired, caplog):
    assert len(planned_arms(vary, changes)) == 2
    assert ("other test examples than the baseline" not in caplog.text) == is_paired


@pytest.mark.parametrize(
    ("vary", "changes"),
    [
        ({"dropout.keep_prob": [1, 0.1]}, FIXED),
        ({"dropout.rule": ["none", "auto"]}, FIXED),
        ({"auto.lowest_keep_prob": [0.3, 0.5]}, FIXED),
        ({"model.options.unused": [1, 2]}, FIXED),
        ({"auto.lowest_keep_prob": [0.3, 0.5]}, {"dropout.keep_prob": 0.8}),
        ({"model.width": [1, 2]}, {}),
        ({"augment.flip": [False, True]}, {}),
        ({"sam.m": [16, 32]}, {}),  # Either way, the batch is one group.
        ({"sam.every": [1, 4]}, {"sam.rho": 0.0}),
        ({"data.train_size": [500, 1000]}, {}),
        ({"data.source": ["a.csv", "./a.csv"]}, {}),
        ({"log_every_steps": [5, 10], "optimizer.learning_rate": [0.1, 0.2]}, {}),
    ],
    ids=str,
)
def test_a_field_that_changes_no_run_is_refused_by_name(vary, changes):
    with pytest.raises(idsam.InputError, match=f"{next(iter(vary))} would have no effect"):
        planned_arms(vary, changes)
    assert not Path("s").exists()


def test_the_default_arms_are_refused_for_a_model_that_ignores_them():
    with pytest.raises(idsam.InputError, match="never reads keep_prob"):
        idsam.sweep(config(FIXED), "s")


def test_equal_arms_are_one_also_when_they_come_later():
    rules = {"dropout.keep_prob": [1, None], "dropout.rule": ["none", "auto"]}
    assert planned_arms(rules) == [[(1, "none"), (1, "auto"), (None, "none")], [(None, "auto")]]
    later = planned_arms({"dropout.keep_prob": [1, 0.8], "dropout.rule": ["none", "search"]})
    assert [len(cells) for cells in later] == [4, 1, 2]


def test_a_sweep_of_dropout_holds_rho_and_any_other_names_what_moved():
    def rhos(folder):
        lines = [line for run in Path(folder).glob("*/*/seed=*") for line in untimed(run)]
        stored = json.loads(Path(folder, "base_config.json").read_text())["sam"]["rho"]
        return stored, any("rho" in line for line in lines)

    growing, vary = config({"sam.rho": None}), {"dropout.keep_prob": [1, 0.3]}
    idsam.sweep(growing, "held", seeds=1, vary=vary)
    assert rhos("held") == (0.05, False)
    assert "More than" not in " ".join(idsam.report("held").verdict)
    idsam.sweep(config({"sam.rho": None, "sam.adaptive": True}), "default", plan_only=True)
    assert rhos("default") == (0.25, False)

    idsam.sweep(growing, "free", seeds=1, vary={"optimizer.learning_rate": [0.1, 0.01]})
    assert rhos("free") == (None, True)
    assert re.search("More than .*: sam.rho from", " ".join(idsam.report("free").verdict))


def test_fields_that_follow_the_size_are_named_before_anything_trains(caplog):
    planned_arms({"data.train_size": [100, 50]}, {"optimizer.weight_decay": None})
    assert "optimizer.weight_decay from 0.01 to 0.02" in caplog.text


@pytest.mark.slow
def test_a_later_arms_rewritten_data_is_refused_or_else_noticed():
    vary, fields = {"data.source": ["a.csv", "b.csv"]}, {"data.test_source": "test.csv"}
    idsam.sweep(config(fields), "s", seeds=1, vary=vary)
    write_rows("b.csv", seed=9)
    for named in (vary, {"data.source": ["a.csv"]}):
        with pytest.raises(idsam.InputError, match=r"data\.source=b\.csv was started on other"):
            idsam.sweep(config(fields), "s", seeds=2, vary=named)

    idsam.sweep(config(fields), "shard", seeds=2, vary=vary)
    for run in Path("shard").glob("*/*/seed=0"):
        shutil.copytree("s" / run.relative_to("shard"), run, dirs_exist_ok=True)
    assert "data changed between its seeds" in idsam.report("shard").verdict[0]


@pytest.mark.slow
def test_a_setting_that_is_traced_but_never_bites_gets_no_verdict():
    idsam.sweep(config(), "s", seeds=2, vary={"optimizer.clip_norm": [1e4, 1e5]})
    assert "so the setting never acted" in idsam.report("s").verdict[0]


def test_a_distorted_dimension_qualifies_the_result_and_the_report(command):
    rng = np.random.default_rng(0)
    x = np.repeat(rng.normal(size=(100, 8)) @ rng.normal(size=(8, 400)), 2, axis=0)
    np.savez("twins.npz", x=x + 0.05 * rng.normal(size=x.shape), y=np.arange(200) // 2 % 2)
    fields = {"data.source": "twins.npz", "data.labels": None, "dropout.rule": "thesis"}
    caveat = "Near-copies among the training examples lower the intrinsic dimension, and so p'."
    idsam.train(config(fields | {"max_steps": 1}), "run")
    status, out, _ = command(
        "train", "--config=run/config.json", "--config.max_steps=2", "--workdir=run"
    )
    assert (status, caveat in out) == (0, True)
    assert json.loads(Path("run/result.json").read_text())["caveats"] == [caveat]
    assert caveat in idsam.report("run").verdict
    idsam.sweep(config(fields), "s", plan_only=True)
    assert caveat in idsam.report("s").verdict
