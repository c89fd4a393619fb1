"""A run's result in words, with what a reader needs in order to judge it."""

from collections import Counter

from idsam.common.phrases import counted, quoted
from idsam.workdir.records import Summary

_MAX_RECALLS = 12
_RARE_SHARE = 0.5  # Of the commonest class's size.
_MISSED_SHARE = 0.75  # Of the commonest class's recall.


def describe_result(run: Summary, class_weights: str) -> str:
    of_all = f" of {run.total_steps:,}" if run.steps < run.total_steps else ""
    training = f"after {run.steps:,}{of_all} steps"
    if run.keep_prob is not None:
        training += f" at keep probability {run.keep_prob:.2f} (drop rate {run.drop_rate:.2f})"
    if run.test_accuracy is None:
        scores = f"Training accuracy {run.train_accuracy:.2%}, loss {run.train_loss:.4f}"
        return "\n".join([f"No test split. {scores}, {training}.", *run.caveats])
    scores = f"Test accuracy {run.test_accuracy:.2%}"
    if run.test_balanced_accuracy is not None:
        scores += f" (balanced {run.test_balanced_accuracy:.2%})"
    lines = [f"{scores}, loss {run.test_loss:.4f}, {training}.", *run.caveats]
    if run.test_recalls:  # Results of formats 1 and 2 have none of what follows.
        lines += _worth(run) + _by_class(run, class_weights)
    return "\n".join(lines)


def _worth(run: Summary) -> list[str]:
    assert run.test_accuracy_interval
    (low, high), copies = run.test_accuracy_interval, run.test_copies
    examples = counted(run.num_examples["test"], "test example")
    return [
        f"On {examples}, the accuracy's 95% interval is {low:.1%} to {high:.1%}.",
        f"Always answering the commonest class scores {run.test_majority_accuracy:.2%}.",
        *([] if run.test_auc is None else [f"The AUC is {run.test_auc:.3f}."]),
        *([f"Copies of training examples in the test set: {copies:,}."] if copies else []),
    ]


def _by_class(run: Summary, class_weights: str) -> list[str]:
    assert run.class_names and run.test_recalls and run.test_confusion
    by_name = dict(zip(run.class_names, run.test_recalls, strict=True))
    recalls = {name: recall for name, recall in by_name.items() if recall is not None}
    sizes: Counter[str] = Counter()
    for true_class, _, count in run.test_confusion:
        sizes[run.class_names[true_class]] += count

    title, shown = "Recall by class:", list(recalls)
    if len(recalls) > _MAX_RECALLS:
        title = f"The {_MAX_RECALLS} lowest recalls (result.json has all):"
        shown = sorted(recalls, key=recalls.__getitem__)[:_MAX_RECALLS]
    lines = [title]
    lines += [f"  {recalls[name]:6.1%} of {sizes[name]:>6,}  {quoted([name])}" for name in shown]
    if untested := [name for name in by_name if name not in recalls]:
        lines.append(f"No test example is of {quoted(untested)}, so there is no balanced accuracy.")
    if class_weights != "balanced" and (missed := _missed_rare_classes(recalls, sizes)):
        lines.append(
            f"Rare classes are being missed: {quoted(missed)}. "
            "--config.optimizer.class_weights=balanced gives every class the same weight."
        )
    return lines


def _missed_rare_classes(recalls: dict[str, float], sizes: Counter[str]) -> list[str]:
    [(commonest, most)] = sizes.most_common(1)
    rare = (name for name in recalls if sizes[name] < _RARE_SHARE * most)
    return [name for name in rare if recalls[name] < _MISSED_SHARE * recalls[commonest]]
