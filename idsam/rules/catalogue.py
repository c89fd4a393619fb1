"""The rules that choose the keep probability within one run, and a user's own."""

from typing import Any

import jax
import numpy as np

from idsam.common.errors import InputError
from idsam.common.importing import first_line, import_named
from idsam.rules.auto import Auto
from idsam.rules.protocol import NoDropout, Rule, RuleContext, RuleState
from idsam.rules.thesis import Thesis

RULES: dict[str, Rule] = {
    "thesis": Thesis(),
    "auto": Auto(),
    "none": NoDropout(),
}


def find_rule(name: str) -> Rule:
    if name in RULES:
        return RULES[name]
    kind = import_named("dropout.rule", name, RULES)
    if not (isinstance(kind, type) and issubclass(kind, Rule)):
        raise _unfit(name, "is no subclass of idsam.Rule")
    try:
        rule = kind()
        hash(rule)
    except Exception as error:
        raise _unfit(name, f"cannot be built without arguments ({first_line(error)})") from error
    return rule


def first_state(name: str | None, rule: Rule, context: RuleContext) -> RuleState:
    """In plain numbers, which a run can store. A rule that fails does so here, before any step."""
    try:
        keep_prob, memory = rule.init(context)
        state = RuleState(float(keep_prob), {key: float(memory[key]) for key in memory})
        logits, labels = np.zeros((2, context.num_classes)), np.arange(2)
        updated = jax.eval_shape(rule.update, state, 0.0)
        reviewed = jax.eval_shape(rule.review, state, logits, labels)
    except InputError:
        raise
    except Exception as error:
        raise _unfit(name, f"fails ({first_line(error)})") from error
    if not _layout(state) == _layout(updated) == _layout(reviewed):
        raise _unfit(name, "must return a RuleState of single numbers, under the same names")
    check_keep_prob(state.keep_prob)
    return state


def check_keep_prob(keep_prob: float) -> None:
    if not 0 < keep_prob <= 1:
        raise InputError(
            f"The dropout rule gave the keep probability {keep_prob:g}. It must stay above 0 and "
            "at most 1."
        )


def _layout(state: Any) -> Any:
    return jax.tree.structure(state), list(map(np.shape, jax.tree.leaves(state)))


def _unfit(name: str | None, problem: str) -> InputError:
    return InputError(
        f"dropout.rule {name!r} {problem}. See 'A dropout rule' in docs/own-ideas.md."
    )
