"""`idsam train`."""

import argparse
import logging
from pathlib import Path

from idsam.cli.result_text import describe_result
from idsam.common.hosts import is_first_host
from idsam.config.fields import changed_fields, flatten
from idsam.config.loading import ConfigLike, complete, load_config, settings_of, with_flags
from idsam.training.hosts import join_hosts
from idsam.workdir.folder import default_workdir

log = logging.getLogger(__name__)


def run(arguments: argparse.Namespace) -> None:
    base = complete(load_config(arguments.config))
    config = with_flags(base, arguments.overrides)
    workdir = arguments.workdir or _default_workdir(arguments, base, config)
    sets_a_rule = any(flag.startswith("--config.dropout.rule") for flag in arguments.overrides)
    if sets_a_rule and config.dropout.keep_prob is not None:
        # Only here can the user's rule be told from the one that the config came with.
        log.warning("dropout.rule has no effect while dropout.keep_prob is set")
    cluster = (arguments.coordinator, arguments.num_processes, arguments.process_id)
    if arguments.distributed or cluster != (None, None, None):
        join_hosts(*cluster)
    from idsam.runs.train import train  # Hosts must meet before anything touches a device.

    summary = train(config, workdir)
    if is_first_host():
        print(describe_result(summary, config.optimizer.class_weights))
        if time := summary.describe_time():
            print(time)
        print(f"The run is in {workdir}")


def _default_workdir(arguments: argparse.Namespace, base: ConfigLike, config: ConfigLike) -> Path:
    """Named by the flags that change something. A run keeps its name if a default changes."""
    settings, stem = settings_of(config), Path(arguments.config).stem
    flagged = [flag.removeprefix("--config.").partition("=")[0] for flag in arguments.overrides]
    values, changed = flatten(settings), changed_fields(settings_of(base), settings)
    by_flags = default_workdir(stem, {name: values[name] for name in flagged})
    by_changes = default_workdir(stem, {name: values[name] for name in changed})
    return by_flags if by_flags.exists() else by_changes
