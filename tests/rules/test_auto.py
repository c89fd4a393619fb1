import math
from pathlib import Path

import jax
import numpy as np
import pytest
from scipy import special, stats

import idsam
from idsam.common.storage import write_json
from idsam.data.batches import Examples
from idsam.rules.auto import Auto
from idsam.training.pipeline import InputPipeline, plan_hold_out
from idsam.training.sharding import plan_sharding
from idsam.workdir import checkpoints
from idsam.workdir.history import read_history
from tests.helpers import TINY, assert_same_arrays, compilations, flags, last_checkpoint, python

AUTO = {"dropout.rule": "auto", "dropout.keep_prob": None, "sam.rho": None}
AUTO |= {"num_epochs": 8, "optimizer.learning_rate": 0.5}  # It reaches its target within 64 steps.
RULE = idsam.AutoDropout()


def settled(state, loss_at):
    """The keep probability after a run whose loss is a function of it."""
    step = lambda _, now: RULE.update(now, loss_at(now.keep_prob))  # noqa: E731
    return float(jax.lax.fori_loop(0, 1000, step, state).keep_prob)


def fitted(running_loss, rule=RULE):
    state = rule.init(1000, 10)
    return state._replace(memory=state.memory | {"running_loss": running_loss})


def path(workdir):
    return [line["keep_prob"] for line in read_history(Path(workdir)) if "keep_prob" in line]


def test_it_settles_where_the_loss_meets_its_target_or_at_a_bound():
    state = RULE.init(total_steps=1000, num_classes=10)
    target = 0.02 * math.log(10)
    assert settled(state, lambda keep: 1 - keep) == pytest.approx(1 - target, abs=0.02)
    assert settled(state, lambda keep: 2 - keep) == 1
    assert settled(state, lambda keep: 0.3 * (1 - keep)) == pytest.approx(
        1 - target / 0.3, abs=1e-3
    )
    assert settled(state, lambda keep: 0 * keep) == pytest.approx(0.3)


def test_label_smoothing_does_not_move_it():
    least = stats.entropy([0.82, *[0.02] * 9])
    plain = settled(RULE.init(1000, 10), lambda keep: 0.3 * (1 - keep))
    smoothed = settled(RULE.init(1000, 10, 0.2), lambda keep: least + 0.3 * (1 - keep))
    assert smoothed == pytest.approx(plain, abs=1e-3)


def test_it_tells_wrong_labels_from_doubt():
    rng = np.random.default_rng(0)
    truth, sureness = rng.integers(10, size=20_000), rng.uniform(0.1, 5, 20_000)
    logits, state = np.eye(10)[truth] * sureness[:, None], fitted(0)
    logits += rng.uniform(0, 0.01, logits.shape)
    other = (truth + rng.integers(1, 10, 20_000)) % 10
    at_random = np.where(rng.random(20_000) < 0.3, other, truth)
    where_unsure = np.where(sureness < np.quantile(sureness, 0.3), other, truth)
    noisy, hard = (RULE.review(state, logits, labels) for labels in (at_random, where_unsure))
    assert noisy.memory["wrong_share"] == pytest.approx(0.3, abs=0.01)
    assert hard.memory["wrong_share"] == pytest.approx(0.3**3, abs=0.002)
    assert settled(noisy, lambda keep: 1 - keep) < 0.4 < 0.8 < settled(hard, lambda keep: 1 - keep)


def test_a_near_miss_counts_for_little_and_a_net_that_does_not_overfit_gets_no_guard():
    logits, ranks = np.tile(-np.arange(10.0), (3000, 1)), np.arange(10)
    cubes = ranks**3 / np.mean(ranks[1:] ** 3)
    for rank in (1, 4):
        labels, held_out_loss = np.full(3000, rank), -special.log_softmax(logits[0])[rank]
        for gap, share_of_guard in ((1, 1), (0.35, 1), (0.07, 0.2), (0, 0), (-1, 0)):
            state = RULE.review(fitted((1 - gap) * held_out_loss), logits, labels)
            expected = pytest.approx(share_of_guard * cubes[rank], rel=0.01, abs=1e-6)
            assert state.memory["wrong_share"] == expected


def test_rho_grows_as_the_loss_nears_its_target():
    guessing = math.log(10)
    losses = [2 * guessing, guessing, 0.51 * guessing, 0.02 * guessing, 0]
    rhos = [float(RULE.rho(fitted(loss))) for loss in losses]
    assert rhos == pytest.approx([0, 0, 0.3 / 64, 0.3, 0.3], abs=1e-6)


def test_rho_is_chosen_beside_a_fixed_keep_probability_and_is_in_the_log(tiny):
    summary = idsam.train(tiny(AUTO | {"dropout.keep_prob": 0.8}), "run")
    rhos = [line["rho"] for line in read_history(Path("run")) if "loss" in line]
    assert (summary.keep_prob, path("run")) == (0.8, [])
    assert rhos[0] < 1e-6 < 0.01 < rhos[-1] <= 0.3


def test_the_first_steps_never_see_the_held_out_examples_and_the_later_ones_do():
    examples = Examples(np.arange(64.0)[:, None], np.arange(64), np.arange(64) % 2)
    phase = plan_hold_out(Auto.hold_out, examples, batch_size=8, total_steps=100, seed=0)
    pipeline = InputPipeline(examples, plan_sharding(8, 8), 0, False, 10**6, phase)
    seen = [set(np.ravel(batch.take(0).inputs).tolist()) for batch in pipeline.batches(0, 100)]
    assert (len(seen), phase.steps, len(phase.held_out)) == (100, 15, 16)
    assert set().union(*seen[:15]) == set(range(64)) - set(phase.held_out.rows)
    assert set().union(*seen[15:]) == set(range(64))
    assert plan_hold_out(Auto.hold_out, examples, batch_size=64, total_steps=100, seed=0) is None


@pytest.fixture(scope="module")
def straight(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("auto")
    return folder, idsam.train(tiny(AUTO), folder)


def test_the_result_the_log_and_the_report_show_the_path(straight, tiny, caplog):
    folder, summary = straight
    assert len(set(path(folder))) > 5
    assert summary.keep_prob == path(folder)[-1] == idsam.load_model(folder).keep_prob
    assert summary.intrinsic_dimension is None
    idsam.report(folder)
    assert (folder / "figures" / "full-keep-prob.png").exists()
    idsam.train(tiny(AUTO), "again")
    assert f"{summary.keep_prob:.2f} at step 64" in caplog.text


@pytest.mark.parametrize("stop", [4, 10, 30])  # The review is at step 10.
def test_it_resumes_bit_for_bit_and_compiles_nothing(straight, tiny, stop):
    folder, summary = straight
    with compilations() as compiled:
        idsam.train(tiny(AUTO | {"max_steps": stop}), "run")
        resumed = idsam.train(tiny(AUTO), "run")
    assert (resumed, path("run"), compiled) == (summary, path(folder), [])
    assert_same_arrays(last_checkpoint("run"), last_checkpoint(folder))
    ours, theirs = (checkpoints.read_notes(each, 64).dropout for each in (Path("run"), folder))
    assert ours == theirs


@pytest.mark.slow
def test_the_path_is_the_same_on_four_devices(tiny, stripes_file):
    gentle = AUTO | {"optimizer.learning_rate": 0.1}  # At 0.5, rounding soon parts two runs.
    idsam.train(tiny(gentle), "one")
    fields = TINY | gentle | {"data.source": stripes_file}
    write_json(Path("default.json"), {})
    python(
        *("-m", "idsam", "train", "--config=default.json", "--workdir=run", *flags(fields)),
        JAX_NUM_CPU_DEVICES=4,
    )
    assert min(path("one")) < 0.6
    # Late in the run, the rule's feedback can double a rounding error with each step.
    assert path("run")[:40] == pytest.approx(path("one")[:40], abs=1e-4)
    assert path("run") == pytest.approx(path("one"), abs=0.03)


def test_wrong_labels_bring_more_dropout():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=400)
    x = 4 * np.eye(4, 30)[labels] + rng.normal(size=(400, 30))
    noisy = np.where(rng.random(400) < 0.4, rng.integers(4, size=400), labels)
    config, shares = idsam.load_config("table"), []
    config.model.hidden, config.num_epochs = (32,), 20
    for name, y in (("clean", labels), ("noisy", noisy)):
        steps = idsam.train(config, name, data=(x, y)).steps
        shares.append(checkpoints.read_notes(Path(name), steps).dropout.memory["wrong_share"])
    assert shares == pytest.approx([0, 0.3], abs=0.12)


def test_the_thesis_names_auto_when_it_refuses_or_warns(tiny, caplog):
    with pytest.raises(idsam.InputError, match=r"dropout\.rule=auto"):
        idsam.train(
            tiny({"dropout.keep_prob": None, "dropout.rule": "thesis", "id.value": 9.0}), "run"
        )
    idsam.suggest_keep_prob(np.random.default_rng(0).random((200, 2)) @ np.ones((2, 4000)))
    assert "dropout.rule=auto" in caplog.text


@pytest.mark.parametrize(("rule", "warns"), [([], False), (["--config.dropout.rule=auto"], True)])
def test_a_keep_probability_warns_only_if_it_overrides_the_users_rule(
    command, stripes_file, rule, warns
):
    fields = flags(TINY | {"data.source": stripes_file, "max_steps": 1})
    status, out, err = command("train", "--config=table", *fields, *rule)
    assert (status, "dropout.rule has no effect" in err) == (0, warns)
    assert "auto." not in err
    assert "keep probability 0.80" in out


def test_the_dimensions_fields_are_idle_in_a_run_but_not_in_a_sweep_of_p_prime(tiny, caplog):
    config = tiny(AUTO | {"id.value": 1.0, "max_steps": 1})
    idsam.sweep(config, "sweep", seeds=1, plan_only=True)
    assert "no effect" not in caplog.text
    idsam.train(config, "run")
    assert "id.value has no effect under the auto rule" in caplog.text
