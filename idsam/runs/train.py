"""The main job: data, intrinsic dimension, keep probability, training, result."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

from idsam.common.compilation import cached_compilation
from idsam.common.hosts import is_first_host
from idsam.config.defaults import Overrides
from idsam.config.loading import ConfigLike, settings_of
from idsam.config.settings import SEARCH, Settings
from idsam.config.validation import check_has_source, validate
from idsam.data.readers.memory import from_memory
from idsam.runs import search
from idsam.runs.idle_settings import warn_of_idle_settings
from idsam.runs.preparation import open_job
from idsam.runs.run import finish_run
from idsam.runs.run_data import read_options
from idsam.workdir import records
from idsam.workdir.folder import check_holds_no_other, exclusive, local_folder
from idsam.workdir.records import Summary

log = logging.getLogger(__name__)


def train(config: ConfigLike, workdir: str | os.PathLike[str], *, data: Any = None) -> Summary:
    """Train as `config` says, or go on from where the run in `workdir` stopped.

    Args:
        config: From `default_config` or `load_config`.
        workdir: Holds the run.
        data: In place of `data.source`: a data frame, whose label column `data.labels` names, or
            a pair of examples and labels. The examples may be an array, a sparse matrix or a frame.

    Raises:
        InputError: The config, the data or the directory cannot be used, or the run diverged.
        KeyboardInterrupt: On Ctrl-C or SIGTERM, after a checkpoint is saved.
    """
    settings, folder = settings_of(config), local_folder(workdir)
    validate(settings)
    if data is None:
        check_has_source(settings)
    else:
        examples, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
        data = from_memory(examples, labels, read_options(settings.data))
    return train_in(folder, settings, Overrides.of(config), data)


@cached_compilation()
def train_in(
    folder: Path,
    settings: Settings,
    overrides: Overrides,
    in_memory: Any = None,
    *,
    warn_of_idle: bool = True,
) -> Summary:
    """`train`, from settings that are known to be valid."""
    check_holds_no_other(folder, "a single run")
    if settings.rule == SEARCH:
        settings = search.with_validation_split(settings)
        read_stored, finish = search.read_search, search.finish_search
    else:
        read_stored, finish = records.read_run, finish_run
    with exclusive(folder) if is_first_host() else contextlib.nullcontext():
        records.check_no_stray_outputs(folder)
        job = open_job(folder, settings, overrides, read_stored(folder), in_memory)
        if warn_of_idle:
            warn_of_idle_settings(job.settings, job.data)
        if finished := records.finished_summary(folder, settings.max_steps):
            log.info("The run in %s is already finished", folder)
            return finished
        records.check_not_past(folder, settings.max_steps)
        return finish(job)
