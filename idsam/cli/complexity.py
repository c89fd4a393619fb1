"""`idsam complexity`."""

import argparse
import dataclasses
import json

from idsam.analysis.run_complexity import measure_run
from idsam.cli.outputs import say
from idsam.common.errors import InputError
from idsam.config.loading import load_config, with_flags
from idsam.studies.complexity.pages import summary
from idsam.studies.complexity.study import complexity_study


def run(arguments: argparse.Namespace) -> None:
    if arguments.config is None:
        if arguments.overrides:
            raise InputError("Overrides need a config. Add --config=gaussian_mlp.")
        measured = measure_run(
            arguments.workdir, examples=arguments.examples, source=arguments.source
        )
        print(json.dumps(dataclasses.asdict(measured), indent=2))
        return
    if arguments.source:
        raise InputError("The study takes its data from --config.data.source, not from --source.")
    config = with_flags(load_config(arguments.config), arguments.overrides)
    for paragraph in summary(complexity_study(config, arguments.workdir)):
        say(paragraph)
    print(f"Page: {arguments.workdir / 'report.html'}")
