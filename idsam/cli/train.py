"""`idsam train`."""

import argparse
import logging
from pathlib import Path

import jax

from idsam.config.fields import changed_fields
from idsam.config.loading import complete, load_config, settings_of, with_flags
from idsam.training.hosts import join_hosts
from idsam.workdir.folder import default_workdir
from idsam.workdir.records import Summary

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    base = complete(load_config(arguments.config))
    config = with_flags(base, arguments.overrides)
    changes = changed_fields(settings_of(base), settings_of(config))
    overrides = {name: new for name, (_, new) in changes.items()}
    workdir = arguments.workdir or default_workdir(Path(arguments.config).stem, overrides)
    sets_a_rule = any(flag.startswith("--config.dropout.rule") for flag in arguments.overrides)
    if sets_a_rule and config.dropout.keep_prob is not None:
        # Only here can the user's rule be told from the one that the config came with.
        log.warning("dropout.rule has no effect while dropout.keep_prob is set")
    cluster = (arguments.coordinator, arguments.num_processes, arguments.process_id)
    if arguments.distributed or cluster != (None, None, None):
        join_hosts(*cluster)
    from idsam.runs.train import train  # Hosts must meet before anything touches a device.

    summary = train(config, workdir)
    if jax.process_index() == 0:
        print(f"{_result(summary)}\nThe run is in {workdir}")


def _result(run: Summary) -> str:
    if run.test_accuracy is None:
        scores = f"No test split. Training accuracy {run.train_accuracy:.2%}"
        scores += f", loss {run.train_loss:.4f}"
    else:
        scores = f"Test accuracy {run.test_accuracy:.2%}"
        if run.test_balanced_accuracy is not None:
            scores += f" (balanced {run.test_balanced_accuracy:.2%})"
        scores += f", loss {run.test_loss:.4f}"
    of_all = f" of {run.total_steps:,}" if run.steps < run.total_steps else ""
    return (
        f"{scores}, after {run.steps:,}{of_all} steps at keep probability {run.keep_prob:.2f} "
        f"(drop rate {run.drop_rate:.2f})."
    )
