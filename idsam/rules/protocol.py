"""What every rule does: it gives a first keep probability, and may change it after each step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
from jax.typing import ArrayLike


class Trial(NamedTuple):
    """The scores of a whole run at one keep probability."""

    validation_accuracy: float
    validation_loss: float


@dataclass(frozen=True)
class Task:
    """What a rule may know about a run before it starts."""

    example_shape: tuple[int, ...]
    num_classes: int
    total_steps: int
    dimension: Callable[[], float]  # The data's ID. The search runs only if a rule asks.
    trial: Callable[[float], Trial] | None = None  # Trains at a keep probability, or resumes.
    p_prime_is: str = "keep"
    label_smoothing: float = 0.0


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


class HoldOut(NamedTuple):
    """Training examples that the first steps go without."""

    share_of_steps: float
    share_of_examples: float
    max_examples: int


@runtime_checkable
class Reviewing(Protocol):
    """A rule that looks once at the net's answers on examples that it has not yet trained on."""

    @property
    def hold_out(self) -> HoldOut: ...

    def review(self, state: RuleState, logits: ArrayLike, labels: ArrayLike) -> RuleState: ...


@dataclass(frozen=True)
class Constant:
    """The `update` of a keep probability that never changes."""

    def update(self, state: RuleState, loss: jax.Array) -> RuleState:
        return state
