"""`idsam estimate`."""

import argparse

from idsam.analysis.estimate import estimate
from idsam.cli.estimate_text import print_findings
from idsam.cli.outputs import print_json
from idsam.data.tokens import TOKEN_LAYOUTS


def run(arguments: argparse.Namespace) -> None:
    flags = {name: value for name, value in vars(arguments).items() if value is not None}
    for name in ("command", "overrides", "json"):
        del flags[name]
    findings = estimate(**flags)
    if arguments.json:
        print_json(findings.as_json())
    else:
        print_findings(findings, arguments.source, is_tokens=arguments.layout in TOKEN_LAYOUTS)
