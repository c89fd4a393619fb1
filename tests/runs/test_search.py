import dataclasses
from pathlib import Path

import numpy as np
import pytest

import idsam
from idsam.runs.search import Trial, best_of_three
from idsam.workdir import checkpoints
from tests.helpers import assert_same_arrays, last_checkpoint, stripes, untimed

SEARCH = {"dropout.rule": "search", "dropout.keep_prob": None}


@pytest.mark.parametrize(("peak", "found"), [(1, 0.9), (0.75, 0.8), (0.55, 0.5), (0.2, 0.3)])
def test_three_trials_find_the_nearest_of_four_to_a_peak(peak, found):
    tried = []

    def try_each(keep_probs):
        tried.extend(keep_probs)
        return {
            p: Trial(validation_accuracy=1 - abs(p - peak), validation_loss=p) for p in keep_probs
        }

    assert (best_of_three(try_each), len(tried)) == (found, 3)


def test_the_run_is_the_best_of_the_same_runs_in_a_grid(tiny):
    summary = idsam.train(tiny(SEARCH), "run")
    grid = {}
    for keep_prob in (0.9, 0.8, 0.5, 0.3):
        fields = {"dropout.keep_prob": keep_prob, "data.validation_fraction": 0.1}
        grid[keep_prob] = idsam.train(tiny(fields), f"grid{keep_prob}")
    trials = {p: Trial(run.validation_accuracy, run.validation_loss) for p, run in grid.items()}
    replayed = best_of_three(lambda keep_probs: {p: trials[p] for p in keep_probs})
    [caveat] = summary.caveats
    assert "best of three" in caveat
    assert dataclasses.replace(summary, caveats=[]) == grid[replayed]
    assert len(list(Path("run/trials").iterdir())) == 3
    assert untimed("run") == untimed(f"grid{replayed}")
    images = stripes(4, seed=2)[0]
    ours, theirs = (idsam.predict(each, images) for each in ("run", f"grid{replayed}"))
    np.testing.assert_array_equal(ours.probabilities, theirs.probabilities)


def test_it_resumes_without_taking_a_step_twice(tiny, monkeypatch):
    straight = idsam.train(tiny(SEARCH | {"checkpoint.every_steps": 7}), "straight")
    saved, save = [], checkpoints.save

    def save_and_stop_once(folder, state, config):
        save(folder, state, config)
        saved.append((folder.name, int(state.step)))
        if len(saved) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "save", save_and_stop_once)
    with pytest.raises(KeyboardInterrupt):
        idsam.train(tiny(SEARCH | {"checkpoint.every_steps": 7}), "run")
    assert idsam.train(tiny(SEARCH | {"checkpoint.every_steps": 7}), "run") == straight
    assert len(saved) == len(set(saved)) == 3 * 2
    assert_same_arrays(last_checkpoint("run"), last_checkpoint("straight"))

    assert idsam.train(tiny(SEARCH | {"max_steps": 2}), "cut").steps == 2
    assert idsam.train(tiny(SEARCH), "cut") == straight
