"""Every setting acts or says that it does not, and no mistake ends in a traceback."""

import logging
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest

import idsam
from idsam.config.loading import settings_of, shipped_configs
from idsam.models import Dropout
from idsam.runs.idle_settings import idle_settings
from idsam.runs.run_data import load_run_data
from tests.helpers import TINY, flags

SEEN = []


class Configurable(nn.Module):
    num_classes: int
    dtype: str = "float32"
    dropout_position: str = "block"

    @nn.compact
    def __call__(self, images, *, train, keep_prob):
        SEEN.append((self.dtype, self.dropout_position))
        return nn.Dense(self.num_classes)(Dropout()(images.mean(axis=(1, 2)), keep_prob))


class NoKeepProb(nn.Module):
    num_classes: int

    def __call__(self, images):
        return images


class OneLogit(nn.Module):
    num_classes: int

    @nn.compact
    def __call__(self, images, *, train, keep_prob):
        return nn.Dense(1)(images.mean(axis=(1, 2)))


def warnings_of(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


def test_an_own_model_that_takes_the_precision_and_the_position_gets_them(tiny, caplog):
    fields = {"precision": "bfloat16", "dropout.position": "head", "max_steps": 1}
    idsam.train(tiny(fields | {"model.name": f"{__name__}:Configurable"}), "run")
    assert set(SEEN) == {("bfloat16", "head")}
    assert warnings_of(caplog) == []


@pytest.mark.parametrize(
    ("field", "value", "reason"),
    [
        ("precision", "bfloat16", "on the model tests.helpers:TinyNet"),
        ("dropout.position", "head", "on the model tests.helpers:TinyNet"),
        ("model.width", 10, "on the model tests.helpers:TinyNet"),
        ("data.extra_split", "extar", "on data that is no TFDS set"),
        ("data.test_fraction", 0.5, "on data with a test split of its own"),
        ("id.k", 10, "while dropout.keep_prob is set"),
    ],
)
def test_a_setting_that_cannot_act_says_so(tiny, caplog, field, value, reason):
    idsam.train(tiny({field: value, "max_steps": 1}), "run")
    assert warnings_of(caplog) == [f"{field} has no effect {reason}"]


def test_a_keep_probability_overrides_a_shipped_rule_without_a_warning():
    np.savez("data.npz", x=np.zeros((20, 4)), y=np.arange(20) % 2)
    config = idsam.load_config("table")
    config.data.source, config.dropout.keep_prob = "data.npz", 0.8
    settings = settings_of(config)
    assert idle_settings(settings, load_run_data(settings)) == {}


@pytest.mark.parametrize("name", sorted(shipped_configs().keys() - {"gaussian_mlp"}))
def test_every_setting_of_a_shipped_config_acts(name):
    shape = (4,) if name == "table" else (8, 8, 3)
    np.savez("data.npz", x=np.zeros((20, *shape), np.uint8), y=np.arange(20) % 2)
    config = idsam.load_config(name)
    settings = settings_of(config)
    config.data.source = "data.npz"
    data = load_run_data(settings_of(config))
    assert idle_settings(settings, data) == {}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model.name": "numpy:linalg"}, "no class or function that can be imported"),
        ({"model.name": "pathlib:Path"}, "model.name 'pathlib:Path'"),
        ({"model.name": "flax.linen:Dense"}, "cannot be built with num_classes=2"),
        ({"model.name": f"{__name__}:NoKeepProb"}, "fails on examples of shape (8, 8, 3)"),
        ({"model.name": f"{__name__}:OneLogit"}, "gives logits of shape (13, 1)"),
        ({"seed": 10**19}, "from 0 to 2**32 - 1"),
        ({"num_epochs": 10**19}, "the limit is"),
        ({"model.hidden": "64,wide"}, "give whole numbers"),
    ],
)
def test_a_mistake_in_a_flag_ends_in_a_message(command, stripes_file, fields, message):
    overrides = flags(TINY | {"data.source": stripes_file} | fields)
    status, _, err = command("train", "--config=custom", *overrides, "--workdir=run")
    assert status == 1
    assert message in err.splitlines()[-1]
    assert not Path("run").exists()


@pytest.mark.parametrize("line", ["config.sam.roh = 0.1", "config.seed = 'one'", "config.seed = ("])
def test_a_mistake_in_a_config_file_is_shown_with_its_line(command, line):
    lines = ["import idsam", "def get_config():", "  config = idsam.default_config()", f"  {line}"]
    Path("mine.py").write_text("\n".join(lines))
    status, _, err = command("train", "--config=mine.py")
    assert status == 1
    assert err.startswith("Error: mine.py")
    assert "line 4" in err


def test_a_huge_seed_or_count_is_refused_by_every_command(command, tiny, stripes_file):
    idsam.train(tiny({"max_steps": 1}), "run")
    huge = 10**19
    for arguments in (
        ("predict", "run", stripes_file, "--samples=2", f"--seed={huge}"),
        ("predict", "run", stripes_file, f"--samples={huge}"),
        ("sweep", "--config=quickstart", "--workdir=sweep", f"--seeds={huge}"),
        ("complexity", "--config=gaussian_mlp", "--workdir=study", f"--config.seed={huge}"),
        ("complexity", "--config=gaussian_mlp", "--workdir=study", f"--config.steps={huge}"),
    ):
        status, _, err = command(*arguments)
        assert (status, str(huge) in err) == (1, True), arguments


def test_a_usage_error_is_a_status_too(command):
    status, _, err = command("train", "--no-such-flag")
    assert (status, err.startswith("usage: idsam")) == (2, True)


def test_numpys_numbers_are_numbers(tiny):
    config = tiny({"augment.flip": np.True_, "model.hidden": np.array([4, 2])})
    config.seed, config.sam.rho = np.int64(2), np.float32(0.1)
    config.optimizer.update(learning_rate=np.int32(1), name=np.str_("adam"))
    config.model.options.width = np.uint8(3)
    plain = {"augment.flip": True, "model.hidden": (4, 2), "seed": 2, "sam.rho": 0.1}
    plain |= {"optimizer.learning_rate": 1.0, "optimizer.name": "adam", "model.options.width": 3}
    assert repr(settings_of(config)) == repr(settings_of(tiny(plain)))
    with pytest.raises(idsam.InputError, match="seed cannot be"):
        tiny({"seed": np.float64(2.5)})

    vary = {"num_epochs": np.arange(2, 4), "sam.rho": (rho for rho in np.float32([0.1]))}
    assert idsam.sweep(tiny(), "s", seeds=np.int64(1), vary=vary, plan_only=True).steps == 7 * 5
    assert idsam.report("s").table.rows[1][1] == "num_epochs=3 sam.rho=0.1"
