import importlib.util
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import idsam
from idsam.data.dataset import ReadOptions
from idsam.data.readers import tfds_child, tfds_store
from idsam.data.readers.sources import read
from idsam.runs.config import settings_of
from idsam.runs.run_data import load_run_data
from tests.helpers import python, stripes

FASHION = Path("/usr/share/datasets/fashion-mnist")
X, Y = stripes(60)


class IdsamStripes(tfds.core.GeneratorBasedBuilder):
    """Like SVHN it has an extra split, and like ImageNet a test split without labels."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        label = tfds.features.ClassLabel(names=["flat", "upright"])
        features = {"image": tfds.features.Image(shape=(8, 8, 3)), "label": label}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        ranges = {"train": range(40), "extra": range(40, 50), "validation": range(50, 60)}
        splits = {name: self._generate_examples(rows, Y) for name, rows in ranges.items()}
        return splits | {"test": self._generate_examples(range(3), [-1] * 3)}

    def _generate_examples(self, rows, labels):
        for row in rows:
            yield row, {"image": Image.fromarray(X[row]), "label": labels[row]}


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", os.environ["TFDS_DATA_DIR"])
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


def test_a_prepared_set_reads_like_its_pixels(offline, command, tiny):
    IdsamStripes(file_format="array_record").download_and_prepare()
    found = json.loads(command("estimate", "idsam_stripes", "--json")[1])
    assert found["estimates"][-1]["mle"] == pytest.approx(idsam.intrinsic_dimension(X[:40]).value)

    data = load_run_data(
        settings_of(tiny({"data.source": "idsam_stripes", "data.extra_split": "extra"}))
    )
    assert (len(data.train), len(data.test), data.class_names) == (50, 10, ("flat", "upright"))
    assert {x.tobytes() for x in data.train.source[data.id_rows]} == {x.tobytes() for x in X[:40]}
    label_of = {x.tobytes(): y for x, y in zip(X, Y, strict=True)}
    assert [label_of[x.tobytes()] for x in data.train.source] == data.train.labels.tolist()


@pytest.mark.parametrize(
    "error", [tfds.download.download_manager.NonMatchingChecksumError, ConnectionError]
)
def test_a_failed_download_is_reported_and_nothing_replaces_it(
    offline, command, monkeypatch, capsys, error
):
    def fail(*_, **__):
        raise error("no luck")

    def run_here(arguments, **_):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", dict(os.environ))
            status = tfds_child.main(*arguments[-2:])
        return subprocess.CompletedProcess(arguments, status, capsys.readouterr().out)

    monkeypatch.setattr(IdsamStripes, "_split_generators", fail)
    monkeypatch.setattr(tfds_store.subprocess, "run", run_here)
    monkeypatch.setattr(tfds_store, "_has_tensorflow", lambda: True)
    status, out, err = command("estimate", "idsam_stripes")
    assert (status, out) == (1, "")
    for part in ("idsam_stripes", os.environ["TFDS_DATA_DIR"], error.__name__, "local .npz"):
        assert part in err
    assert not Path("cache").exists()


def test_a_missing_extra_or_a_misspelt_name(offline, monkeypatch):
    monkeypatch.setattr(tfds_store, "_has_tensorflow", lambda: False)
    with pytest.raises(idsam.InputError, match="`prepare` extra"):
        read("idsam_stripes", ReadOptions())
    with pytest.raises(idsam.InputError, match="Check the spelling"):
        read("cifar11", ReadOptions())


@pytest.mark.slow
@pytest.mark.skipif(
    not FASHION.exists() or not importlib.util.find_spec("tensorflow"),
    reason="needs Debian's dataset-fashion-mnist and the `prepare` extra",
)
def test_fashion_mnist_through_its_own_builder():
    # Every interpreter loads this, so the real child process runs with only the download replaced.
    Path("hook").mkdir()
    Path("hook/sitecustomize.py").write_text(f"""
import pathlib
import tensorflow_datasets as tfds
tfds.core.utils.gcs_utils._is_gcs_disabled = True
tfds.download.DownloadManager.download_and_extract = lambda self, urls: self.extract(
    {{key: pathlib.Path("{FASHION}", url.rpartition("/")[2]) for key, url in urls.items()}}
)
""")

    def run(*arguments):
        return python("-m", "idsam", *arguments, PYTHONPATH=Path("hook").absolute()).stdout

    by_name, by_path = (
        json.loads(run("estimate", s, "--json")) for s in ("fashion_mnist", FASHION)
    )
    assert by_name["num_samples"] == 60_000
    for ours, theirs in zip(by_name["estimates"], by_path["estimates"], strict=True):
        np.testing.assert_allclose(ours["mle"], theirs["mle"], rtol=1e-12)
    source = ["--config.data.source=fashion_mnist", "--config.data.fraction=0.1"]
    run("train", "--config=quickstart", *source, "--config.num_epochs=2", "--workdir=run")
    assert json.loads(Path("run/result.json").read_text())["test_accuracy"] > 0.6
