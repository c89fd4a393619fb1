"""`idsam export`."""

import argparse

from idsam.common.sizes import format_bytes
from idsam.inference.exported import export


def run(arguments: argparse.Namespace) -> None:
    export(arguments.workdir, arguments.file)
    size = format_bytes(arguments.file.expanduser().stat().st_size)
    print(f"The model is in {arguments.file} ({size})")
