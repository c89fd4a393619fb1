import flax.linen as nn
import jax
import numpy as np

from idsam.inference import probes


def test_large_examples_go_through_the_model_a_few_at_a_time():
    x, model = np.ones((10, 2**19), np.float32), nn.Dense(1)
    variables = model.init(jax.random.key(0), x[:1])
    probe = probes.open_probe(model, x, probes.ReadOptions(), variables=variables)
    assert [len(output) for [output] in probe.outputs(["output"], np.arange(10))] == [4, 4, 2]
