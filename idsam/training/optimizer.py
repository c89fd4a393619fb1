"""The base optimiser and its schedule."""

from dataclasses import dataclass

import optax

from idsam.models.pretrained.transfer import TRUNK

OPTIMIZERS = ("sgd", "adam")
SCHEDULES = ("cosine", "constant")


@dataclass(frozen=True)
class Optimizer:
    name: str
    learning_rate: float
    total_steps: int
    schedule: str = "cosine"
    momentum: float = 0.9  # Nesterov's for SGD; the first moment's decay for Adam.
    clip_norm: float = 0  # 0 turns clipping off.
    trunk_factor: float = 1  # A pretrained trunk's share of the learning rate.

    def learning_rates(self) -> optax.Schedule:
        if self.schedule == "constant":
            return optax.constant_schedule(self.learning_rate)
        return optax.cosine_decay_schedule(self.learning_rate, self.total_steps)

    def build(self) -> optax.GradientTransformation:
        if self.trunk_factor == 1:
            return self._base()
        slowed = optax.masked(
            optax.scale(self.trunk_factor), lambda params: {name: name == TRUNK for name in params}
        )
        return optax.chain(self._base(), slowed)

    def _base(self) -> optax.GradientTransformation:
        clip = optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity()
        if self.name == "adam":
            return optax.chain(clip, optax.adam(self.learning_rates(), b1=self.momentum))
        return optax.chain(clip, optax.sgd(self.learning_rates(), self.momentum, nesterov=True))
