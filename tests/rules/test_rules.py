import dataclasses

import numpy as np
import pytest

import idsam
from idsam.rules.catalogue import RULES
from idsam.rules.protocol import Rule, RuleState
from tests.helpers import assert_same_arrays, last_checkpoint


@dataclasses.dataclass(frozen=True)
class Falling(Rule):
    """Keeps less at each step, and by more each time."""

    def init(self, context):
        return RuleState(1.0, {"steps": 0.0})

    def update(self, state, loss):
        steps = state.memory["steps"] + 1
        return RuleState(state.keep_prob - steps / 64, {"steps": steps})


def test_a_new_rule_is_one_class_and_one_line_and_resumes(tiny, monkeypatch):
    monkeypatch.setitem(RULES, "falling", Falling())
    fields = {"dropout.rule": "falling", "dropout.keep_prob": None, "max_steps": 4}
    straight = idsam.train(tiny(fields), "straight")
    assert straight.keep_prob == 1 - (1 + 2 + 3 + 4) / 64
    assert straight.intrinsic_dimension is None  # It did not ask for one.
    idsam.train(tiny(fields | {"max_steps": 2}), "resumed")
    assert idsam.train(tiny(fields), "resumed") == straight
    assert_same_arrays(last_checkpoint("resumed"), last_checkpoint("straight"))
    constant = idsam.train(tiny({"dropout.keep_prob": 1.0, "max_steps": 4}), "constant")
    assert constant.test_loss != straight.test_loss


@pytest.mark.parametrize("shape", [(900,), (900, 1, 1), (1, 900, 1), (1, 1, 900), (900, 1)])
def test_a_row_of_features_has_one_p_prime_however_it_is_shaped(shape):
    assert idsam.p_prime(3, shape) == pytest.approx(1 / 3)


def test_a_table_saved_as_pictures_trains_at_the_p_prime_of_the_table(tiny):
    rng = np.random.default_rng(0)
    table = rng.random((40, 2)) @ rng.random((2, 400)) / 2
    np.savez("table.npz", x=table[:, :, None, None], y=np.arange(40) % 2)
    fields = {"data.source": "table.npz", "data.layout": "channels_last", "max_steps": 1}
    fields |= {"dropout.keep_prob": None, "dropout.rule": "thesis"}
    summary = idsam.train(tiny(fields), "run")
    assert summary.keep_prob == 100 * round(summary.intrinsic_dimension) / 400
