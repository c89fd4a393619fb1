"""`idsam sweep`."""

import argparse
import shlex

from idsam.config.loading import complete, load_config, with_flags
from idsam.studies.sweep.runner import sweep
from idsam.studies.sweep.varying import parse_vary


def run(arguments: argparse.Namespace) -> None:
    config = with_flags(complete(load_config(arguments.config)), arguments.overrides)
    arms = ("scenarios", "keep_probs", "p_prime_as_drop", "baseline_as_keep")
    options = {name: getattr(arguments, name) for name in ("seeds", "shard", "plan_only", *arms)}
    sweep(config, arguments.workdir, vary=parse_vary(arguments.vary), **options)
    if not arguments.plan_only:
        print(f"For the verdict: idsam report {shlex.quote(str(arguments.workdir))}")
