"""A user's own NNX model. It is apart, since NNX does not import beside every JAX release."""

from flax import nnx

from idsam.models import drop_units


class Net(nnx.Module):
    def __init__(self, num_classes, example_shape, rngs, width=4):
        self.body = nnx.Sequential(
            nnx.Conv(example_shape[-1], width, (3, 3), use_bias=False, rngs=rngs),
            nnx.BatchNorm(width, momentum=0.5, rngs=rngs),
            nnx.relu,
        )
        self.shift = nnx.Variable(nnx.initializers.normal(1)(rngs.params(), (width,)))
        self.head = nnx.Linear(width, num_classes, rngs=rngs)

    def __call__(self, x, *, train, keep_prob, rngs):
        x = drop_units(self.body(x), keep_prob, rngs.dropout())
        return self.head(x.mean(axis=(1, 2)) + self.shift[...])
