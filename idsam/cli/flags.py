"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

SOURCE_HELP = "an .npz, .npy or IDX file, a folder of pictures, a TFDS name, or mnist5k"


def add_command(commands: Any, name: str, summary: str, example: str) -> Callable[..., Any]:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  idsam {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    return parser.add_argument


def list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated_list(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",")]

    return comma_separated_list


def config_flag(add: Callable[..., Any], required: bool = True) -> None:
    add(
        "--config",
        required=required,
        help="a shipped config's name, or a file; change any field with --config.FIELD=VALUE",
    )


def reading_flags(add: Callable[..., Any]) -> None:
    add("--key", help="the array of an .npz file that holds the examples")
    add("--layout", help="channels_last, channels_first, grey or features, if the shape is unclear")
    add("--data-dir", help="TFDS's folder")
