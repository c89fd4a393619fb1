import logging
import os
from pathlib import Path

import numpy as np
import pytest

import idsam
from idsam import cli
from idsam.config.fields import with_fields
from tests.helpers import QUICK_COMPILATION, TINY, stripes


def pytest_configure(config):
    # The quick tests' programs are too small to repay optimising. The slow checks cover that.
    if config.option.markexpr == "not slow":
        os.environ.setdefault("XLA_FLAGS", QUICK_COMPILATION)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own cache and folder, and the logger as a library user finds it."""
    monkeypatch.setenv("IDSAM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.chdir(tmp_path)
    log = logging.getLogger("idsam")
    log.handlers, log.propagate = [], True
    log.setLevel(logging.INFO)


@pytest.fixture(scope="session")
def stripes_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "stripes.npz"
    (x, y), (x_test, y_test) = stripes(64, seed=0), stripes(24, seed=1)
    np.savez(path, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    return path


@pytest.fixture(scope="session")
def tiny(stripes_file):
    """Makes the config of a quick run, with some dotted fields changed."""

    def make(changes=()):
        fields = TINY | {"data.source": stripes_file} | dict(changes)
        return with_fields(idsam.default_config(), fields)

    return make


@pytest.fixture
def command(capsys):
    """Runs the `idsam` command in this process, and gives (status, stdout, stderr)."""

    def run(*arguments):
        capsys.readouterr()
        status = cli.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def real_data():
    if "IDSAM_TEST_DATA" not in os.environ:
        pytest.skip("IDSAM_TEST_DATA must name a folder with mnist.npz and cifar10.npz")
    return Path(os.environ["IDSAM_TEST_DATA"])
