"""As much dropout as the net can bear while it fits what is worth fitting.

After each step the keep probability falls if the batch's loss was below a target, and rises if it
was above. The target leaves room for wrong labels, whose share shows on held-out examples.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from scipy.special import entr

from idsam.common.errors import InputError
from idsam.rules.protocol import HoldOut, Rule, RuleContext, RuleState

# docs/study.md tells how these were chosen.
_FIRST_KEEP_PROB = 0.7
_BOUNDS = (0.35, 0.9)
_TRAVEL = 16  # How far the probability could move over a whole run.
_BASE_TARGET = 0.02  # As a share of the loss of guessing, like the next.
_MAX_TARGET = 0.75
_WRONG_LABEL_LOSS = 3.5  # What the target allows for each wrong label.
_PRIOR_WEIGHT = 2  # Of imagined right answers, so that a handful of examples cannot decide.


@dataclass(frozen=True)
class AutoDropout:
    """The `auto` rule, for your own loop. `update` and `review` work inside `jax.jit`.

    >>> rule = AutoDropout()
    >>> state = rule.init(total_steps=800, num_classes=10)
    >>> state = rule.update(state, loss=2.3)
    >>> round(float(state.keep_prob), 2)
    0.72
    """

    def init(self, total_steps: int, num_classes: int, label_smoothing: float = 0.0) -> RuleState:
        """The first state, whose `keep_prob` goes to the model."""
        if total_steps < 1 or num_classes < 2 or not 0 <= label_smoothing < 1:
            raise InputError(
                "The auto rule needs at least 1 step, at least 2 classes and a label smoothing "
                f"from 0 to below 1. It got {total_steps}, {num_classes} and {label_smoothing}."
            )
        smoothed_label = np.full(num_classes, label_smoothing / num_classes)
        smoothed_label[0] += 1 - label_smoothing
        memory = {
            "step_size": _TRAVEL / total_steps,
            "num_classes": num_classes,
            "least_loss": entr(smoothed_label).sum(),
            "wrong_share": 0,
        }
        return jax.tree.map(jnp.float32, RuleState(_FIRST_KEEP_PROB, memory))

    def update(self, state: RuleState, loss: ArrayLike) -> RuleState:
        """After each step. `loss` is the batch's mean cross-entropy under dropout, and no more."""
        memory = state.memory
        guessing = jnp.log(memory["num_classes"])
        for_noise = _WRONG_LABEL_LOSS * memory["wrong_share"]
        target = jnp.minimum(_BASE_TARGET * guessing + for_noise, _MAX_TARGET * guessing)
        excess = (loss - memory["least_loss"]) / target - 1
        keep_prob = state.keep_prob + memory["step_size"] * jnp.clip(excess, -1, 1)
        return RuleState(jnp.clip(keep_prob, *_BOUNDS), memory)

    def review(self, state: RuleState, logits: ArrayLike, labels: ArrayLike) -> RuleState:
        """Once, about 15% into the run, with examples that the net has not trained on.

        A label is likely wrong if the net is sure of its answer and ranks that label far down.
        """
        log_probs = jax.nn.log_softmax(jnp.asarray(logits, jnp.float32))
        count, num_classes = log_probs.shape
        of_label = log_probs[jnp.arange(count), labels]
        # A random wrong label scores 1 on average, and a near miss much less.
        wrongness = (log_probs > of_label[:, None]).sum(axis=-1) * 2 / num_classes
        by_sureness = wrongness[jnp.argsort(log_probs.max(axis=-1))]
        weights = (jnp.arange(1, count + 1) / count) ** 2
        wrong_share = (weights * by_sureness).sum() / (weights.sum() + _PRIOR_WEIGHT)
        return state._replace(memory={**state.memory, "wrong_share": wrong_share})


@dataclass(frozen=True)
class Auto(Rule):
    """The same, as the trainer takes it."""

    hold_out = HoldOut(share_of_steps=0.15, share_of_examples=0.25, max_examples=1000)

    def init(self, context: RuleContext) -> RuleState:
        state = AutoDropout().init(
            context.total_steps, context.num_classes, context.label_smoothing
        )
        return state._replace(keep_prob=_FIRST_KEEP_PROB)  # With the digits that float32 rounds.

    def update(self, state: RuleState, loss: jax.Array) -> RuleState:
        return AutoDropout().update(state, loss)

    def review(self, state: RuleState, logits: ArrayLike, labels: ArrayLike) -> RuleState:
        return AutoDropout().review(state, logits, labels)
