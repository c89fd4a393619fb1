"""`dropout.rule=search`: a sweep of three runs, whose best on the validation split is the result.

Each trial is an ordinary run, inside the search's directory.
"""

import dataclasses
import functools
import logging
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from idsam.common.hosts import is_first_host
from idsam.config.loading import with_overrides
from idsam.config.settings import SEARCH, DropoutSettings, Settings
from idsam.runs.preparation import Job
from idsam.runs.run import finish_run
from idsam.training.divergence import DivergedError
from idsam.workdir import checkpoints, records
from idsam.workdir.records import RunRecord, Summary

log = logging.getLogger(__name__)

VALIDATION_FRACTION = 0.1


class Trial(NamedTuple):
    """The scores of a whole run at one keep probability."""

    validation_accuracy: float
    validation_loss: float


def best_of_three(trial: Callable[[float], Trial]) -> float:
    """Each run goes to its end, since strong dropout learns slowly and can look worse early on."""
    trials = {keep_prob: trial(keep_prob) for keep_prob in (0.8, 0.5)}
    further = 0.3 if best_trial(trials) == 0.5 else 0.9
    return best_trial(trials | {further: trial(further)})


def best_trial(trials: dict[float, Trial]) -> float:
    """The keep probability with the highest accuracy. The loss breaks ties."""
    return max(trials, key=lambda at: (trials[at].validation_accuracy, -trials[at].validation_loss))


def with_validation_split(settings: Settings) -> Settings:
    if settings.data.validation_fraction:
        return settings
    log.info("%.0f%% of the training data is held out, to choose on", 100 * VALIDATION_FRACTION)
    return with_overrides(settings, {"data.validation_fraction": VALIDATION_FRACTION})


def read_search(workdir: Path) -> RunRecord | None:
    """Until a search has a winner, its trials hold its settings."""
    if own := records.read_run(workdir):
        return own
    trials = map(records.read_run, sorted(workdir.glob("trials/keep=*")))
    trial = next(filter(None, trials), None)
    if trial is None:
        return None
    settings = with_overrides(trial.settings, {"dropout.keep_prob": None, "dropout.rule": SEARCH})
    return dataclasses.replace(trial, settings=settings)


def finish_search(job: Job) -> Summary:
    """Trials that `max_steps` cut short go on, and the choice between them is made again."""
    keep_prob = best_of_three(functools.partial(_score_trial, job))
    log.info("The best trial, at keep probability %.2f, becomes the run", keep_prob)
    summary = _finish_trial(job, keep_prob)
    if is_first_host():
        _adopt(job, _trial_folder(job, keep_prob), summary)
    return summary


def _score_trial(job: Job, keep_prob: float) -> Trial:
    log.info("\nTrying keep probability %.2f", keep_prob)
    try:
        run = _finish_trial(job, keep_prob)
    except DivergedError as error:
        log.warning("The trial diverged at step %d; the search goes on", error.step)
        return Trial(validation_accuracy=-math.inf, validation_loss=math.inf)
    assert run.validation_accuracy is not None and run.validation_loss is not None
    log.info("Validation accuracy %.2f%%", 100 * run.validation_accuracy)
    return Trial(run.validation_accuracy, run.validation_loss)


def _finish_trial(job: Job, keep_prob: float) -> Summary:
    folder = _trial_folder(job, keep_prob)
    if finished := records.finished_summary(folder, job.settings.max_steps):
        return finished
    records.check_not_past(folder, job.settings.max_steps)
    fields = {"dropout.keep_prob": keep_prob, "dropout.rule": DropoutSettings.rule}
    settings = with_overrides(job.settings, fields)
    resolved = job.resolved and dataclasses.replace(
        job.resolved, keep_prob=keep_prob, drop_rate=1 - keep_prob
    )
    return finish_run(dataclasses.replace(job, folder=folder, settings=settings, resolved=resolved))


def _trial_folder(job: Job, keep_prob: float) -> Path:
    return job.folder / "trials" / f"keep={keep_prob:.6g}"


def _adopt(job: Job, trial: Path, summary: Summary) -> None:
    """Copy a trial into the search's directory, which then needs no trial."""
    stored = records.read_run(trial)
    assert stored
    record = RunRecord(job.settings, job.overrides, stored.resolved)
    records.begin_run(job.folder, record)
    rewritten = shutil.ignore_patterns("config.json", "result.json", "checkpoints", ".*")
    shutil.copytree(trial, job.folder, ignore=rewritten, dirs_exist_ok=True)
    checkpoints.copy_latest(trial, job.folder, record.as_json())
    records.write_summary(job.folder, summary)
