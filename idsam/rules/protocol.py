"""What every rule does: it gives a first keep probability, and may change it after each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax


@dataclass(frozen=True)
class Task:
    """What a rule may know about a run before it starts."""

    example_shape: tuple[int, ...]
    num_classes: int
    total_steps: int
    dimension: Callable[[], float]  # The data's ID. The search runs only if a rule asks.
    p_prime_is: str = "keep"


class RuleState(NamedTuple):
    """Float32 numbers, which live on the device and in the checkpoint."""

    keep_prob: Any
    memory: dict[str, Any]  # Whatever else the rule carries from step to step.


class Rule(Protocol):
    """A frozen dataclass. It is part of the compiled step, and its state is traced."""

    def init(self, task: Task) -> RuleState:
        """Called once in a run's life, on the host."""

    def update(self, state: RuleState, loss: jax.Array) -> RuleState:
        """Called inside each step, with that batch's loss under dropout."""


@dataclass(frozen=True)
class Constant:
    """The `update` of a keep probability that never changes."""

    def update(self, state: RuleState, loss: jax.Array) -> RuleState:
        return state
