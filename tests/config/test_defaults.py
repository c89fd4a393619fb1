"""Stored work keeps its settings when a later release changes a default."""

import dataclasses
import json
from pathlib import Path

import pytest

import idsam
from idsam.config import loading
from idsam.config.fields import with_fields
from idsam.config.settings import OptimizerSettings, Settings
from tests.helpers import TINY, flags

SEARCH = {"dropout.rule": "search", "dropout.keep_prob": None}


@pytest.fixture
def upgrade(monkeypatch):
    """From then on, `optimizer.momentum` is 0.5 by default."""
    later = dataclasses.replace(Settings(), optimizer=OptimizerSettings(momentum=0.5))
    as_config = loading.as_config

    def with_later_default(record):
        return as_config(later if record == Settings() else record)

    return lambda: monkeypatch.setattr(loading, "as_config", with_later_default)


@pytest.mark.parametrize("fields", [{}, SEARCH])
def test_a_run_goes_on_as_it_began(tiny, upgrade, caplog, fields):
    straight = idsam.train(tiny(fields | {"max_steps": 4}), "straight")
    idsam.train(tiny(fields | {"max_steps": 2}), "run")
    upgrade()
    assert idsam.train(tiny(fields | {"max_steps": 4}), "run") == straight
    assert "keeps optimizer.momentum=0.9, although the default is now 0.5" in caplog.text
    with pytest.raises(idsam.InputError, match=r"optimizer.momentum was 0.9, now 0.5"):
        idsam.train(tiny(fields | {"optimizer.momentum": 0.5}), "run")


def test_leaving_out_a_field_that_was_set_is_a_conflict(tiny):
    idsam.train(tiny({"optimizer.momentum": 0.1, "max_steps": 1}), "run")
    with pytest.raises(idsam.InputError, match=r"optimizer.momentum was 0.1, now 0.9"):
        idsam.train(tiny(), "run")


def test_another_shipped_config_is_a_conflict(stripes_file):
    fields = TINY | {"data.source": stripes_file, "max_steps": 1}
    idsam.train(with_fields(idsam.load_config("custom"), fields), "run")
    with pytest.raises(idsam.InputError, match="was started with other settings"):
        idsam.train(with_fields(idsam.load_config("table"), fields), "run")


def test_the_command_finds_its_run_when_its_flag_has_become_the_default(
    command, stripes_file, upgrade
):
    Path("own.py").write_text("from idsam import default_config as get_config")
    fields = TINY | {"data.source": stripes_file, "optimizer.momentum": 0.5}
    command("train", "--config=own.py", *flags(fields | {"max_steps": 1}))
    upgrade()
    _, _, log = command("train", "--config=own.py", *flags(fields | {"max_steps": 2}))
    assert "Resuming from step 1" in log


def test_a_sweep_gives_its_new_runs_the_settings_of_its_old_ones(tiny, upgrade):
    options = {"vary": {"optimizer.learning_rate": [0.1]}}
    idsam.sweep(tiny({"max_steps": 1}), "sweep", seeds=1, **options)
    upgrade()
    idsam.sweep(tiny({"max_steps": 1}), "sweep", seeds=2, **options)
    stored = [json.loads(path.read_text()) for path in Path("sweep").rglob("config.json")]
    assert [each["optimizer"]["momentum"] for each in stored] == [0.9, 0.9]
