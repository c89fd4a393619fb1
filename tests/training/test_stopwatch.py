"""With a clock on which the first step takes 100 seconds, and each other one 2."""

import time
from pathlib import Path
from unittest import mock

import pytest

import idsam
from idsam.runs import rehearsal
from idsam.training import loop, stopwatch
from idsam.workdir.history import read_history
from tests.helpers import TINY, flags


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now, dispatch = [1000.0], loop.dispatch

    def slow_dispatch(trainer, state, batches, *rest):
        now[0] += 2 * len(batches) if int(state.step) else 100
        return dispatch(trainer, state, batches, *rest)

    monkeypatch.setattr(loop, "dispatch", slow_dispatch)
    for module in (loop, stopwatch, rehearsal):
        monkeypatch.setattr(module, "time", mock.Mock(time, monotonic=lambda: now[0]))


def test_a_run_that_is_cut_short_projects_the_time_that_it_then_takes(tiny):
    cut = idsam.train(tiny({"max_steps": 4}), "run")
    assert (cut.seconds, cut.examples_per_second, cut.projected_seconds) == (106, 4, 130)
    whole = idsam.train(tiny(), "run")
    assert (whole.seconds, whole.examples_per_second, whole.projected_seconds) == (130, 4, None)
    lines = [line for line in read_history(Path("run")) if "loss" in line]
    assert [line["seconds"] for line in lines] == list(range(100, 131, 2))
    assert [line["examples_per_second"] for line in lines] == [0.08] + [4] * 15


@pytest.mark.parametrize(
    ("steps", "text"), [(1, "needs one more"), (3, "All 16 steps would take about 2.2 minutes.")]
)
def test_the_command_says_so(command, stripes_file, steps, text):
    fields = TINY | {"data.source": stripes_file, "max_steps": steps}
    assert text in command("train", "--config=custom", *flags(fields))[1]


def test_a_sweeps_estimate_is_one_compilation_and_all_the_steps(tiny):
    config = tiny({"data.validation_fraction": 0})
    cost = idsam.sweep(config, "sweep", seeds=3, vary={"sam.rho": [0.1, 0.2]}, estimate=True)
    assert (cost.steps, cost.seconds) == (6 * 16, 100 + 2 * 6 * 16)
    assert 10**8 < cost.memory_bytes < 10**11
