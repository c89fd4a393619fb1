"""The published table, the full-size models and the quickstart's accuracy."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

import idsam
from idsam.config.fields import with_fields
from idsam.config.loading import settings_of
from idsam.runs.assembly import build_module, choose_model
from tests.helpers import QUICK_COMPILATION, ROOT, flags, python, stripes, write_folder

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


def take_two_steps(config, fields):
    """Gives the log. A process of its own gives the memory back."""
    arguments = [f"--config={config}", *flags(TWO_STEPS | fields), "--workdir=run"]
    log = python("-m", "idsam.main", *arguments, XLA_FLAGS=QUICK_COMPILATION).stderr
    assert json.loads(Path("run/result.json").read_text())["steps"] == 2
    # Every bias starts at zero. In a ResNet, closed blocks shield two of three at first.
    params = flatten_dict(idsam.load_model("run").variables["params"])
    moved = [np.any(leaf) for path, leaf in params.items() if path[-1] == "bias"]
    assert np.mean(moved) > 0.3
    return log


def picture_folder(side, classes, channels=3):
    images = stripes(2 * classes, side=side)[0][..., :channels].squeeze()
    return write_folder(Path("images"), images, [str(n % classes) for n in range(len(images))])


def test_the_main_command_on_cifar10(real_data):
    config = ROOT / "configs" / "cifar10_wrn.py"
    log = take_two_steps(config, {"data.source": real_data / "cifar10.npz"})
    assert "Keep probability 0.68, drop rate 0.32" in log
    assert "36,220,634 parameters" in log


@pytest.mark.parametrize(
    ("recipe", "side", "channels", "parameters"),
    [
        ("mnist_ensnet", 28, 1, 101_401_950),
        ("cifar10_pyramidnet", 32, 3, 26_210_842),
        ("imagenet_resnet152", 256, 3, 60_192_808 - 990 * 2049),
    ],
)
def test_each_other_model_takes_steps_at_full_size(recipe, side, channels, parameters):
    log = take_two_steps(
        recipe, {"data.source": picture_folder(side, 10, channels), "id.value": 11}
    )
    assert f"{parameters:,} parameters" in log


@pytest.mark.parametrize(
    ("recipe", "classes", "parameters", "smaller"),
    [
        ("cifar100_wrn", 100, 36_278_324, {"model.depth": 10, "model.width": 1}),
        ("svhn_wrn", 10, 36_220_634, {"model.depth": 10, "model.width": 1}),
        ("cifar100_pyramidnet", 100, 26_288_692, {"model.depth": 11, "model.alpha": 6}),
    ],
)
def test_each_other_recipe_has_its_size_and_takes_steps(recipe, classes, parameters, smaller):
    settings = settings_of(idsam.load_config(recipe))
    model = build_module(settings, choose_model(settings), classes)
    image = np.zeros((1, 32, 32, 3))
    shapes = jax.eval_shape(lambda: model.init(jax.random.key(0), image, train=False))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes["params"])) == parameters
    take_two_steps(recipe, smaller | {"data.source": picture_folder(32, classes), "id.value": 11})


def test_the_quickstart_reaches_95_percent():
    config = idsam.load_config("quickstart")
    runs = [idsam.train(with_fields(config, {"seed": seed}), f"run{seed}") for seed in range(3)]
    assert all(run.keep_prob == run.p_prime and run.num_examples["test"] == 1000 for run in runs)
    assert np.mean([run.test_accuracy for run in runs]) >= 0.95
