"""`idsam train`."""

import argparse
from pathlib import Path

import jax

from idsam.common.errors import InputError
from idsam.runs.config import changed_fields, complete, load_config, with_flags
from idsam.runs.records import default_workdir


def run(arguments: argparse.Namespace) -> None:
    base = complete(load_config(arguments.config))
    config = with_flags(base, arguments.overrides)
    overrides = {name: new for name, (_, new) in changed_fields(base, config).items()}
    workdir = arguments.workdir or default_workdir(Path(arguments.config).stem, overrides)
    _join_hosts(arguments)
    from idsam.runs.train import train  # Hosts must meet before anything touches a device.

    summary = train(config, workdir)
    if jax.process_index() == 0:
        print(
            f"Test accuracy {summary.test_accuracy:.2%}, loss {summary.test_loss:.4f}, after "
            f"{summary.steps:,} steps at keep probability {summary.keep_prob:.2f} "
            f"(drop rate {summary.drop_rate:.2f}).\nThe run is in {workdir}"
        )


def _join_hosts(arguments: argparse.Namespace) -> None:
    given = (arguments.coordinator, arguments.num_processes, arguments.process_id)
    if not arguments.distributed and given == (None, None, None):
        return
    try:
        jax.distributed.initialize(*given)
    except ValueError as error:
        raise InputError(
            f"The hosts cannot be joined ({error}). Give --coordinator, --num-processes and "
            "--process-id together."
        ) from error
