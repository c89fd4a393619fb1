"""A run's scores on its splits, and the summary that they end in."""

import functools
from typing import Any

import jax
import numpy as np

from idsam.common.environment import describe_environment
from idsam.config.settings import Settings
from idsam.data.batches import Examples, place
from idsam.data.splits import stratified_split
from idsam.rules.protocol import Reviewing, RuleState
from idsam.runs.preparation import PreparedRun
from idsam.runs.run_data import RunData
from idsam.training.divergence import check_not_diverged
from idsam.training.evaluation import Classifier, Scores
from idsam.training.step import TrainState
from idsam.workdir.records import Resolved, Summary


def score_splits(run: PreparedRun, state: TrainState) -> dict[str, Scores]:
    splits = _scored_splits(run)
    classifier = _classifier(run, state, splits)
    scores = {name: classifier.score(split) for name, split in splits.items()}
    check_not_diverged(curve_points(scores), int(state.step))
    return scores


def review(run: PreparedRun, state: TrainState) -> TrainState:
    """Show the rule the net's answers on the examples that were held out for it."""
    rule, opening = run.trainer.rule, run.feed.opening
    assert isinstance(rule, Reviewing) and opening
    _, log_probs = _classifier(run, state, _scored_splits(run)).answers(opening.held_out)
    dropout = _reviewed(rule, jax.device_get(state.dropout), log_probs, opening.held_out.labels)
    return state._replace(dropout=place(dropout, run.trainer.placement.replicated))


@functools.partial(jax.jit, static_argnums=0)
def _reviewed(rule: Reviewing, dropout: RuleState, log_probs: Any, labels: Any) -> RuleState:
    return rule.review(dropout, log_probs, labels)


def _scored_splits(run: PreparedRun) -> dict[str, Examples]:
    return run.data.splits | {"train": _training_sample(run.data.train, run.settings)}


def _classifier(run: PreparedRun, state: TrainState, scored: dict[str, Examples]) -> Classifier:
    """Always with one batch size, so that it is compiled once."""
    batch_size = min(run.settings.eval.batch_size, max(map(len, scored.values())))
    model, placement = run.trainer.objective.model, run.trainer.placement
    return Classifier(model, state.variables, run.inputs.scaling, placement, batch_size)


def curve_points(scores: dict[str, Scores]) -> dict[str, float]:
    losses = {f"{name}_loss": each.loss for name, each in scores.items()}
    return losses | {f"{name}_accuracy": each.accuracy for name, each in scores.items()}


def last_keep_prob(resolved: Resolved, on_device: float) -> float:
    """A probability that has not moved keeps the digits that float32 would round."""
    has_moved = np.float32(on_device) != np.float32(resolved.keep_prob)
    return float(on_device) if has_moved else resolved.keep_prob


def summarise(
    settings: Settings,
    resolved: Resolved,
    data: RunData,
    state: TrainState,
    scores: dict[str, Scores],
) -> Summary:
    validation, test = scores.get("validation"), scores.get("test")
    keep_prob = last_keep_prob(resolved, state.dropout.keep_prob)
    return Summary(
        intrinsic_dimension=resolved.intrinsic_dimension,
        id_method=settings.id.method,
        id_k=settings.id.k,
        p_prime=resolved.p_prime,
        keep_prob=keep_prob,
        drop_rate=1 - keep_prob,
        steps=int(state.step),
        total_steps=resolved.total_steps,
        num_examples={name: len(split) for name, split in data.splits.items()},
        train_loss=scores["train"].loss,
        train_accuracy=scores["train"].accuracy,
        validation_loss=validation.loss if validation else None,
        validation_accuracy=validation.accuracy if validation else None,
        test_loss=test.loss if test else None,
        test_accuracy=test.accuracy if test else None,
        test_calibration_error=test.calibration_error if test else None,
        test_calibration=test.calibration if test else [],
        test_balanced_accuracy=test.balanced_accuracy if test else None,
        test_confusion=test.confusion if test else None,
        class_names=resolved.class_names,
        environment=describe_environment(),
    )


def _training_sample(train: Examples, settings: Settings) -> Examples:
    """The fixed examples that stand for the training split."""
    limit = min(settings.eval.train_examples, settings.eval.max_examples or len(train))
    return train.subset(stratified_split(train.labels, min(len(train), limit), settings.seed)[0])
