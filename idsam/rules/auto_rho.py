"""Rho as `auto` would choose it, beside any rule for dropout."""

from dataclasses import dataclass

import jax
from jax.typing import ArrayLike

from idsam.rules.auto import Auto
from idsam.rules.protocol import HoldOut, Rule, RuleContext, RuleState

_PREFIX = "rho."  # Of what `auto` remembers, beside the other rule's own numbers.


@dataclass(frozen=True)
class WithAutoRho(Rule):
    """`auto` watches the run, but only `dropout` sets the keep probability."""

    dropout: Rule
    auto: Auto

    @property
    def hold_out(self) -> HoldOut:  # type: ignore[override]
        return self.dropout.hold_out if self.dropout.hold_out.max_examples else self.auto.hold_out

    @property
    def is_adaptive(self) -> bool:
        return self.dropout.is_adaptive

    def rho(self, state: RuleState) -> jax.Array:
        return self.auto.rule.rho(_split(state)[1])

    def init(self, context: RuleContext) -> RuleState:
        return _joined(self.dropout.init(context), self.auto.init(context))

    def update(self, state: RuleState, loss: jax.Array) -> RuleState:
        own, watching = _split(state)
        return _joined(self.dropout.update(own, loss), self.auto.update(watching, loss))

    def review(self, state: RuleState, logits: ArrayLike, labels: ArrayLike) -> RuleState:
        own, watching = _split(state)
        answers = logits, labels
        return _joined(self.dropout.review(own, *answers), self.auto.review(watching, *answers))


def _joined(own: RuleState, watching: RuleState) -> RuleState:
    keep_prob, memory = own
    prefixed = {_PREFIX + name: value for name, value in watching.memory.items()}
    return RuleState(keep_prob, {**memory, **prefixed})


def _split(state: RuleState) -> tuple[RuleState, RuleState]:
    own = {name: value for name, value in state.memory.items() if not name.startswith(_PREFIX)}
    watching = {
        name.removeprefix(_PREFIX): value for name, value in state.memory.items() if name not in own
    }
    return state._replace(memory=own), state._replace(memory=watching)
