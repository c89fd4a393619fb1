"""Runs that train at the same time are the runs that they would be alone."""

import os
import re
import signal
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest

import idsam
from idsam.common.storage import write_json
from idsam.config.fields import with_fields
from idsam.runs import rounds, run, whole_data
from idsam.studies.sweep.results import read_results
from idsam.training import dispatch, loop, side_by_side
from idsam.training.sharding import BatchSharding
from idsam.workdir import checkpoints
from idsam.workdir.folder import exclusive
from tests.helpers import assert_same_arrays, last_checkpoint, prepared, python, untimed

VARY = {"sam.rho": [0.05, 0.2], "optimizer.learning_rate": [0.1, 0.02]}


def table(changes=()):
    """Each seed draws other rows, and 50 steps pass the end of `auto`'s hold-out phase."""
    rng = np.random.default_rng(0)
    y = np.arange(200) % 3
    np.savez("rows.npz", x=np.eye(5)[y] + rng.normal(size=(200, 5)), y=y)
    fields = {"data.source": "rows.npz", "data.train_size": 80, "data.validation_fraction": 0.1}
    fields |= {"model.hidden": (8,), "batch_size": 16, "num_epochs": 10}
    fields |= {"log_every_steps": 10, "eval.times": 2}
    return with_fields(idsam.load_config("table"), fields | dict(changes))


def folders(sweep):
    return [run.arm.workdir(Path(sweep), run.seed) for run in read_results(Path(sweep)).outcomes]


def assert_is_the_run_alone(folder, tolerance):
    alone = f"alone/{folder}"
    idsam.train(idsam.load_config(folder / "config.json"), alone)
    assert_same_arrays(last_checkpoint(folder), last_checkpoint(alone), tolerance)
    assert_same_arrays(untimed(folder), untimed(alone), tolerance)


@pytest.fixture
def cohorts():
    """The number of runs in each program."""
    with mock.patch.object(run, "train_together", wraps=run.train_together) as spy:
        yield lambda: sorted(len(call.args[0]) for call in spy.call_args_list)


def test_arms_and_seeds_share_a_program_and_one_reading(cohorts):
    with mock.patch.object(whole_data, "read_whole", wraps=whole_data.read_whole) as reading:
        idsam.sweep(table(), "sweep", seeds=2, vary=VARY)
    assert (cohorts(), reading.call_count) == ([8], 1)
    assert len({last_checkpoint(folder)[0].tobytes() for folder in folders("sweep")}) == 8
    for folder in folders("sweep"):
        assert_is_the_run_alone(folder, tolerance=2e-5)


@pytest.mark.parametrize("field", ["data.scale", "model.name"])
def test_arms_that_prepare_their_data_otherwise_do_not_share_it(field):
    values = {"data.scale": ["none", "standard"], "model.name": ["mlp", "tests.own:Dense"]}
    idsam.sweep(table({"max_steps": 1}), "sweep", seeds=1, vary={field: values[field]})
    assert_is_the_run_alone(folders("sweep")[1], tolerance=2e-5)


def test_they_skip_the_same_ascents_and_compute_none_of_those(cohorts):
    def conditions(*arguments):
        found.append(str(jax.make_jaxpr(dispatch.several_runs)(*arguments)).count(" cond["))
        return jitted_runs(*arguments)

    found, jitted_runs, one_arm = [], dispatch.jitted_runs, {"optimizer.momentum": [0.8]}
    with mock.patch.object(dispatch, "jitted_runs", conditions):
        idsam.sweep(table({"sam.every": 4, "sam.rho": None}), "sweep", seeds=2, vary=one_arm)
    assert (cohorts(), set(found)) == ([2], {1})  # `vmap` turns a run's own choice into `select`.
    assert_is_the_run_alone(folders("sweep")[1], tolerance=2e-5)


def test_runs_in_threads_are_the_same_bit_for_bit(cohorts, monkeypatch):
    monkeypatch.setitem(side_by_side._STEP_BYTES, "cpu", 0)
    monkeypatch.setattr(side_by_side, "programs_at_once", lambda: 3)
    idsam.sweep(table(), "sweep", seeds=1, vary=VARY)
    assert cohorts() == [1] * 4
    for folder in folders("sweep"):
        assert_is_the_run_alone(folder, tolerance=0)


def test_only_runs_of_one_program_go_together_and_only_as_many_as_fit(cohorts, monkeypatch):
    monkeypatch.setattr(rounds, "held_bytes", lambda run: 100)
    monkeypatch.setattr(rounds, "memory_budget_bytes", lambda _: 450)
    idsam.sweep(table({"max_steps": 1}), "sweep", seeds=3, vary={"sam.rho": [0, 0.1]})
    assert cohorts() == [1, 1, 2, 2]


def test_a_run_on_a_few_rows_is_charged_for_the_whole_table_that_it_prepared():
    config = table()
    np.savez(
        "rows.npz", x=np.random.default_rng(0).normal(size=(20_000, 5)), y=np.arange(20_000) % 3
    )
    assert rounds.held_bytes(prepared(config)) > 20_000 * 5 * 4


def test_convolutional_nets_go_together_on_an_accelerator_only(tiny, cohorts, monkeypatch):
    config, vary = tiny({"max_steps": 3}), {"dropout.keep_prob": [0.5, 1]}
    idsam.sweep(config, "cpu", seeds=1, vary=vary)
    monkeypatch.setattr(BatchSharding, "platform", "gpu")
    idsam.sweep(config, "gpu", seeds=1, vary=vary)
    assert cohorts() == [1, 1, 2]
    for together, alone in zip(folders("gpu"), folders("cpu"), strict=True):
        assert_same_arrays(last_checkpoint(together), last_checkpoint(alone), tolerance=1e-5)


def test_one_that_diverges_stops_no_other(cohorts):
    vary = {"optimizer.learning_rate": [0.1, 1e30, 0.02]}
    idsam.sweep(table(), "sweep", seeds=1, vary=vary)
    statuses = [run.status for run in read_results(Path("sweep")).outcomes]
    assert (cohorts(), statuses) == ([3], ["finished", "diverged", "finished"])
    first, diverged, last = folders("sweep")
    assert not checkpoints.saved_steps(diverged)
    for folder in (first, last):
        assert_is_the_run_alone(folder, tolerance=2e-5)


def test_ctrl_c_saves_them_all_and_they_resume(monkeypatch):
    idsam.sweep(table(), "straight", seeds=2, vary=VARY)
    score_splits = run.score_splits

    def interrupt(*arguments):
        os.kill(os.getpid(), signal.SIGTERM)
        return score_splits(*arguments)

    with mock.patch.object(run, "score_splits", interrupt), pytest.raises(KeyboardInterrupt):
        idsam.sweep(table(), "sweep", seeds=2, vary=VARY)
    assert [checkpoints.saved_steps(folder) for folder in folders("sweep")] == [[25]] * 8
    idsam.sweep(table(), "sweep", seeds=2, vary=VARY)
    for resumed, straight in zip(folders("sweep"), folders("straight"), strict=True):
        assert_same_arrays(last_checkpoint(resumed), last_checkpoint(straight))
        assert untimed(resumed) == untimed(straight)


def test_a_failure_in_one_thread_is_what_is_raised(monkeypatch):
    monkeypatch.setitem(side_by_side._STEP_BYTES, "cpu", 0)
    monkeypatch.setattr(side_by_side, "programs_at_once", lambda: 2)
    save = checkpoints.save

    def save_but_one(folder, state, config):
        if "rho=0.2" in str(folder):
            raise OSError("No space")
        save(folder, state, config)

    monkeypatch.setattr(checkpoints, "save", save_but_one)
    with pytest.raises(OSError, match="No space"):
        idsam.sweep(table(), "sweep", seeds=2, vary=VARY)


def test_a_run_that_another_process_has_is_left_to_it():
    idsam.sweep(table(), "sweep", seeds=1, vary=VARY, plan_only=True)
    with exclusive(folders("sweep")[1]):
        idsam.sweep(table({"max_steps": 1}), "sweep", seeds=1, vary=VARY)
    assert [bool(checkpoints.saved_steps(each)) for each in folders("sweep")] == [1, 0, 1, 1]


def test_a_search_takes_its_first_two_trials_together(cohorts):
    idsam.train(table({"dropout.rule": "search"}), "run")
    assert cohorts() == [1, 2]


@pytest.mark.slow
def test_they_go_together_on_several_devices():
    code = """from tests.runs.test_side_by_side import *
idsam.sweep(table({"sam.m": 8}), "sweep", seeds=1, vary=VARY)
assert_is_the_run_alone(folders("sweep")[3], 2e-5)"""
    assert python("-c", code, JAX_NUM_CPU_DEVICES=4).returncode == 0


def test_the_plan_counts_the_steps_that_are_left(command):
    vary = {"dropout.rule": ["auto", "search"], "num_epochs": [10, 2]}
    cost = idsam.sweep(table(), "sweep", seeds=2, vary=vary, plan_only=True)
    assert (cost.runs, cost.steps, cost.seconds) == (8, 2 * (1 + 3) * (50 + 10), None)
    idsam.sweep(table({"max_steps": 7}), "sweep", seeds=2, vary=vary, shard=(0, 8))
    assert idsam.sweep(table(), "sweep", seeds=2, vary=vary, plan_only=True).steps == 480 - 7


def test_the_estimate_takes_real_steps_and_leaves_no_run(command, monkeypatch):
    monkeypatch.setattr("idsam.runs.rehearsal._SECONDS", 0.01)
    write_json(Path("config.json"), table().to_dict())
    flags = "--config=config.json", "--config.num_epochs=1000000", "--vary=sam.rho=0.1,0.2"
    _, out, _ = command("sweep", *flags, "--workdir=sweep", "--estimate")
    pattern = (
        r"10 runs, with 50,000,000 steps in all. Here that takes about [\d.,]+ \w+ and .* of m"
    )
    assert re.search(pattern, out)
    assert not Path("sweep/full").exists()


@pytest.mark.parametrize("place", ["evaluation", "shared steps"])
def test_after_any_error_the_others_are_saved_and_resume(place):
    idsam.sweep(table(), "sweep", seeds=1, vary=VARY, plan_only=True)
    unlucky, score_splits = folders("sweep")[0], run.score_splits

    def score_but_one(prepared, state):
        if prepared.folder == unlucky:
            raise RuntimeError("Broken")
        return score_splits(prepared, state)

    def up_to_step_30(trainer, state, *arguments):
        if state.step[0] == 30:
            raise RuntimeError("Broken")
        return dispatch.dispatch(trainer, state, *arguments)

    broken, saved = {
        "evaluation": ((run, "score_splits", score_but_one), 25),
        "shared steps": ((loop, "dispatch", up_to_step_30), 30),
    }[place]
    with mock.patch.object(*broken), pytest.raises(RuntimeError, match="Broken"):
        idsam.sweep(table(), "sweep", seeds=1, vary=VARY)
    assert [checkpoints.saved_steps(each) for each in folders("sweep")[1:]] == [[saved]] * 3
    idsam.sweep(table(), "sweep", seeds=1, vary=VARY)
    assert_is_the_run_alone(folders("sweep")[3], tolerance=2e-5)
