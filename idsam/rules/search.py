"""Three whole runs in place of a grid of six, and the best of them on the validation split."""

from collections.abc import Callable
from dataclasses import dataclass

from idsam.rules.protocol import Constant, RuleState, Task, Trial


@dataclass(frozen=True)
class Search(Constant):
    def init(self, task: Task) -> RuleState:
        assert task.trial is not None
        return RuleState(best_of_three(task.trial), {})


def best_of_three(trial: Callable[[float], Trial]) -> float:
    """Each run goes to its end, since strong dropout learns slowly and can look worse early on."""
    trials = {keep_prob: trial(keep_prob) for keep_prob in (0.8, 0.5)}
    further = 0.3 if best_trial(trials) == 0.5 else 0.9
    return best_trial(trials | {further: trial(further)})


def best_trial(trials: dict[float, Trial]) -> float:
    """The keep probability with the highest accuracy. The loss breaks ties."""
    return max(trials, key=lambda at: (trials[at].validation_accuracy, -trials[at].validation_loss))
