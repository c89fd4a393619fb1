"""The base optimisers and the learning rate's schedules."""

from collections.abc import Callable
from dataclasses import dataclass

import optax
from jax.typing import ArrayLike

# Each takes the schedule of learning rates, and `optimizer.momentum`.
OPTIMIZERS: dict[str, Callable[[optax.Schedule, float], optax.GradientTransformation]] = {
    "sgd": lambda schedule, momentum: optax.sgd(schedule, momentum, nesterov=True),
    "adam": lambda schedule, momentum: optax.adam(schedule, b1=momentum),
}
# Each takes the first learning rate, and the number of steps.
SCHEDULES: dict[str, Callable[..., optax.Schedule]] = {
    "cosine": optax.cosine_decay_schedule,
    "constant": lambda learning_rate, steps: optax.constant_schedule(learning_rate),
}


@dataclass(frozen=True)
class Optimizer:
    """All but the learning rate, which is traced."""

    name: str
    total_steps: int
    schedule: str = "cosine"
    momentum: float = 0.9
    clip_norm: float = 0  # 0 turns clipping off.
    slowed: tuple[str, ...] = ()  # Submodules that get only a share of the learning rate.
    slowed_share: float = 1

    def learning_rates(self, learning_rate: ArrayLike) -> optax.Schedule:
        return SCHEDULES[self.schedule](learning_rate, self.total_steps)

    def build(self, learning_rate: ArrayLike) -> optax.GradientTransformation:
        def is_slowed(params: optax.Params) -> dict[str, bool]:
            return {name: name in self.slowed for name in params}

        return optax.chain(
            optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity(),
            OPTIMIZERS[self.name](self.learning_rates(learning_rate), self.momentum),
            optax.masked(optax.scale(self.slowed_share), is_slowed),
        )
