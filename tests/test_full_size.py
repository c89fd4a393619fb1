"""The published table, the full-size models and the quickstart's accuracy."""

import json
from pathlib import Path

import numpy as np
import pytest

import idsam
from idsam.runs.fields import with_fields
from idsam.runs.history import read_history
from tests.helpers import ROOT, flags, python, stripes, write_folder

pytestmark = pytest.mark.slow

# By k = 3, 5, 10 and 20. The p' row is the thesis's Table 1.
TABLE = {
    "mnist": {
        "pope": [7.3267, 10.6828, 12.2670, 12.6641],
        "mle": [14.6533, 14.2437, 13.8004, 13.3676],
        "levina_bickel": [30.298, 19.920, 16.440, 15.086],
        "p_prime": [0.30, 0.47, 0.51, 0.55],
    },
    "cifar10": {
        "pope": [12.6340, 20.5106, 25.0743, 26.2006],
        "mle": [25.2681, 27.3475, 28.2085, 27.6562],
        "levina_bickel": [71.031, 46.376, 37.575, 33.453],
        "p_prime": [0.42, 0.68, 0.81, 0.85],
    },
}
DIGITS = {"pope": 4, "mle": 4, "levina_bickel": 3, "p_prime": 2}
CHECKSUMS = {"mnist": 2_068_898_749_164, "cifar10": 6_950_327_971_900}
# Two steps do not repay an optimised compilation of hundreds of layers.
QUICK_COMPILATION = "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
TWO_STEPS = {"batch_size": 2, "max_steps": 2, "eval.max_examples": 2}


@pytest.mark.parametrize("name", TABLE)
def test_the_table_and_the_checksum(real_data, command, name):
    distances, _ = idsam.knn(np.load(real_data / f"{name}.npz")["x_train"], 20)
    assert np.rint(distances**2).astype(np.int64).sum() == CHECKSUMS[name]
    status, out, err = command("estimate", real_data / f"{name}.npz", "--json")
    found = json.loads(out)
    assert (status, found["num_duplicates"]) == (0, 0), err
    for form, values in TABLE[name].items():
        assert [round(row[form], DIGITS[form]) for row in found["estimates"]] == values


def test_the_main_command_on_cifar10(real_data):
    overrides = flags(TWO_STEPS | {"data.source": real_data / "cifar10.npz"})
    config = ROOT / "configs" / "cifar10_wrn.py"
    done = python("-m", "idsam.main", f"--config={config}", *overrides, "--workdir=run")
    assert "Keep probability 0.68, drop rate 0.32" in done.stderr
    assert "36,220,634 parameters" in done.stderr
    assert json.loads(Path("run/result.json").read_text())["steps"] == 2


@pytest.mark.parametrize(
    ("recipe", "side", "classes", "parameters"),
    [
        ("mnist_ensnet", 28, 10, 101_401_950),
        ("cifar100_wrn", 32, 100, 36_278_324),
        ("svhn_wrn", 32, 10, 36_220_634),
        ("cifar10_pyramidnet", 32, 10, 26_210_842),
        ("cifar100_pyramidnet", 32, 100, 26_288_692),
        ("imagenet_resnet152", 256, 10, 60_192_808 - 990 * 2049),
    ],
)
def test_each_recipe_takes_steps(recipe, side, classes, parameters):
    images = stripes(2 * classes, side=side)[0]
    images = images[..., 0] if recipe.startswith("mnist") else images
    write_folder(Path("images"), images, [str(n % classes) for n in range(len(images))])
    fields = TWO_STEPS | {"data.source": "images", "id.value": 11, "log_every_steps": 1}
    # A process of its own gives the memory back.
    arguments = [f"--config={recipe}", *flags(fields), "--workdir=run"]
    done = python("-m", "idsam.main", *arguments, XLA_FLAGS=QUICK_COMPILATION)
    assert f"{parameters:,} parameters" in done.stderr
    first, second = (line["loss"] for line in read_history(Path("run")) if "loss" in line)
    assert 0 < first != second


def test_the_quickstart_reaches_95_percent():
    config = idsam.load_config("quickstart")
    runs = [idsam.train(with_fields(config, {"seed": seed}), f"run{seed}") for seed in range(3)]
    assert all(run.keep_prob == run.p_prime and run.num_examples["test"] == 1000 for run in runs)
    assert np.mean([run.test_accuracy for run in runs]) >= 0.95
