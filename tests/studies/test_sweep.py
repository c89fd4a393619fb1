import re
import shlex
from pathlib import Path

import jax
import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

import idsam
from idsam.common.storage import write_json
from idsam.config.loading import settings_of
from idsam.dimension import samples
from idsam.runs.run_data import load_run_data
from idsam.studies.sweep import plan as plans
from idsam.studies.sweep.results import read_results
from idsam.workdir import checkpoints
from idsam.workdir.records import read_summary
from tests.helpers import start
from tests.workdir.test_survival import wait_until

GIVEN = {"dropout.keep_prob": None, "dropout.rule": "thesis", "id.value": 1.0, "max_steps": 4}


def accuracies(folder):
    outcomes = read_results(Path(folder)).outcomes
    return {(o.arm.keep_prob, o.seed): o.summary and o.summary.test_loss for o in outcomes}


def test_the_default_arms_come_from_one_search(monkeypatch):
    searches, search = [], samples.search_rows
    monkeypatch.setattr(samples, "search_rows", lambda *a: searches.append(1) or search(*a))
    config = idsam.load_config("quickstart")
    idsam.sweep(config, "sweep", scenarios=["full", "tenth"], plan_only=True)
    plan = plans.read_plan(Path("sweep"))
    assert len(searches) == 1
    assert plan.seeds == (0, 1, 2, 3, 4)
    data = load_run_data(settings_of(config))
    images = data.train.source[data.id_rows].reshape(len(data.id_rows), -1)
    distances = NearestNeighbors(n_neighbors=20).fit(images.astype(float)).kneighbors()[0]
    expected = {}
    for k in (3, 5, 10, 20):
        pope = (k - 2) / np.log(distances[:, [k - 1]] / distances[:, : k - 1]).sum(axis=1).mean()
        expected[f"p' k={k}"] = 100 * round(pope) / (3 * 28 * 28)
    assert len(set(expected.values())) > 2
    for scenario in ("full", "tenth"):
        found = {r: a.keep_prob for a in plan.arms for r in a.roles if a.scenario == scenario}
        assert found == pytest.approx(expected | {"baseline": 0.7, "no dropout": 1})


def test_optional_arms_merge_and_a_bad_p_prime_is_left_out(tiny):
    options = {"p_prime_as_drop": True, "baseline_as_keep": True, "plan_only": True}
    idsam.sweep(tiny(GIVEN), "a", keep_probs=[0.7, 0.3], **options)
    assert [(round(arm.keep_prob, 2), arm.label) for arm in plans.read_plan(Path("a")).arms] == [
        (1, "no dropout"),
        (0.7, "baseline, grid"),
        (0.52, "p' k=5"),
        (0.48, "p' k=5 as drop rate"),
        (0.3, "baseline as keep probability, grid"),
    ]
    idsam.sweep(tiny(GIVEN | {"id.value": 4.0}), "b", plan_only=True)
    assert "p' k=5 (full) is left out: 2.08" in idsam.report("b").verdict[-1]


def test_shards_and_later_additions_give_the_same_runs(tiny):
    idsam.sweep(tiny(GIVEN), "whole", seeds=2, keep_probs=[0.3])
    compiled = []

    def listen(event, _, **details):
        compiled.extend([details] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    idsam.sweep(tiny(GIVEN), "parts", seeds=1, shard=(1, 2))
    assert "Missing from the 3 planned: 2 not started" in idsam.report("parts").verdict[-1]
    idsam.sweep(tiny(GIVEN), "parts", seeds=1, shard=(2, 2))
    assert all(accuracies("parts").values())
    idsam.sweep(tiny(GIVEN), "parts", seeds=2, keep_probs=[0.3])
    assert accuracies("parts") == accuracies("whole")
    assert len(set(accuracies("whole").values())) == 8
    idsam.sweep(tiny(GIVEN), "parts", seeds=3, keep_probs=[0.9], shard=(0, 7))
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled
    with pytest.raises(ValueError, match=r"sam\.rho was"):
        idsam.sweep(tiny(GIVEN | {"sam.rho": 0.2}), "parts")


def test_the_printed_command_repeats_a_run(tiny, command, caplog):
    idsam.sweep(tiny(GIVEN), "my sweep", seeds=2, shard=(5, 6))
    printed = re.search(r"To repeat it alone: python -m idsam.main (.*)", caplog.text)[1]
    assert command("train", *shlex.split(printed), "--workdir=alone")[0] == 0
    [result] = Path("my sweep").rglob("result.json")
    assert read_summary(result.parent) == read_summary(Path("alone"))


@pytest.mark.slow
def test_a_killed_sweep_resumes_to_the_same_numbers(tiny):
    config = tiny(GIVEN | {"max_steps": None, "checkpoint.every_steps": 4})
    write_json(Path("config.json"), config.to_dict())
    with start("sweep", "--config=config.json", "--workdir=killed", "--seeds=1") as process:
        wait_until(lambda: checkpoints.saved_steps(Path("killed/full/keep=0.7/seed=0")), process)
        process.kill()
    assert not all(accuracies("killed").values())
    for folder in ("killed", "unbroken"):
        idsam.sweep(config, folder, seeds=1)
    assert all(accuracies("killed").values())
    assert accuracies("killed") == accuracies("unbroken")


def test_diverged_runs_are_recorded_and_the_rest_go_on(tiny):
    fields = {"optimizer.learning_rate": 1e9, "optimizer.clip_norm": 0, "max_steps": None}
    idsam.sweep(tiny(GIVEN | fields), "sweep", seeds=1)
    assert "3 diverged" in idsam.report("sweep").verdict[-1]


@pytest.mark.parametrize(("fields", "held_out"), [({}, 6), ({"data.validation_fraction": 0}, 0)])
def test_a_tenth_is_held_out_unless_the_user_says_otherwise(tiny, fields, held_out):
    idsam.train(tiny(GIVEN | fields), "run")
    idsam.sweep(idsam.load_config("run/config.json"), "sweep", seeds=1)
    sizes = read_results(Path("sweep")).outcomes[0].summary.num_examples
    assert (sizes["train"], sizes.get("validation", 0)) == (64 - held_out, held_out)
    assert ("validation split" in " ".join(idsam.report("sweep").verdict)) == bool(held_out)
