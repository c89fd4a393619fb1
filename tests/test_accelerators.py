"""The search and the step, lowered for hardware that the tests do not have."""

import functools
import re
import warnings

import jax
import numpy as np
import pytest

from idsam.data.batches import Batch
from idsam.data.preprocessing.protocol import Scaling
from idsam.neighbours import kernels
from idsam.runs.assembly import build_trainer
from idsam.runs.config import load_config, settings_of
from idsam.runs.fields import with_fields

pytestmark = pytest.mark.parametrize("platform", ["tpu", "cuda"])


def lowered(function, platform, *arguments):
    with warnings.catch_warnings():
        # With x64 off, JAX meets a request for float64 with float32 and a warning.
        warnings.filterwarnings("error", "Explicitly requested dtype")
        text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
    assert not re.search(r"[<x]f64>", text)
    return text


@pytest.fixture
def x64():
    """Lets any float64 through to the lowered program, where it can be seen."""
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def test_a_request_for_float64_is_noticed(platform):
    with pytest.raises(UserWarning, match="float64"):
        lowered(lambda x: x.astype(np.float64), platform, np.float32(1))


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_the_search(platform, dtype, x64):
    tile = np.zeros((64, 2, 40), dtype)
    side = kernels.Side(tile, np.int32(60), *np.zeros((2, 64), np.float32))
    screen = functools.partial(kernels.screen, share=64, seed_rank=6)
    for text in (
        lowered(screen, platform, np.int32(0), side, side, np.float32(0)),
        lowered(kernels.pair_distances, platform, np.zeros((2, 3, 8), np.int32), 2, tile, tile),
    ):
        products = re.findall(r"stablehlo\.dot_general.*", text)
        assert products
        assert all("precision = [HIGHEST, HIGHEST]" in product for product in products)


@pytest.mark.parametrize(
    ("recipe", "smaller"),
    [("cifar10_wrn", {"model.depth": 10}), ("mnist_ensnet", {"model.scale": 0.1})],
)
def test_the_step(platform, recipe, smaller):
    config = with_fields(load_config(recipe), smaller | {"precision": "bfloat16"})
    trainer = build_trainer(settings_of(config), num_classes=10, num_train=1000)
    inputs = trainer.inputs(0, 0.68, Scaling(0, 1, 0, 1))
    state = jax.eval_shape(lambda: trainer.init(inputs, (32, 32, 3)))
    size = trainer.placement.wave_size
    wave = Batch(np.zeros((size, 32, 32, 3), np.uint8), np.zeros(size, np.int32))
    text = lowered(lambda *a: trainer.step(*a)[1], platform, state, [wave], inputs)
    assert re.search(r"stablehlo\.convolution.*xbf16>", text)
