"""Flags that several commands share."""

import argparse
from collections.abc import Callable
from typing import Any

SOURCE_HELP = (
    "a table (CSV, Parquet, Excel), an array (.npz, .npy, .safetensors, .mat, .mtx, .h5, .h5ad, "
    "IDX), a folder of pictures, a TFDS name, or mnist5k"
)
MODEL_HELP = "a work directory, an exported file, or a pretrained model's name or folder"
READING = ("key", "layout", "data_dir", "encoding", "decimal", "identifier")  # `reading_flags`.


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


def values_of(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Some flags, as keywords for a library call."""
    return {name: getattr(arguments, name) for name in names}


def list_of(kind: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated_list(text: str) -> list[Any]:
        return [kind(item.strip()) for item in text.split(",")]

    return comma_separated_list


def shard(text: str) -> tuple[int, int]:
    index, count = text.split("/")
    return int(index), int(count)


def config_flag(add: Callable[..., Any], required: bool = True) -> None:
    add(
        "--config",
        required=required,
        help="a shipped config's name, or a file; change any field with --config.FIELD=VALUE",
    )


def allow_code_flag(add: Callable[..., Any]) -> None:
    add(
        "--allow-code",
        action="store_true",
        help="import the class that an exported file names; only for a file that you trust",
    )


def reading_flags(add: Callable[..., Any]) -> None:
    add("--key", help="the array of a file, or the sheet of a workbook, with the examples")
    add(
        "--layout",
        help="channels_last, channels_first, grey or features, if an array's shape is unclear; "
        "examples_last, if each column is an example; "
        "tokens or pooled, for a sequence model's states; "
        "classes, if a folder's subfolders only look like splits",
    )
    add("--data-dir", help="where TFDS sets lie (in a config: data.dir)")
    add("--encoding", help="of a table in text, such as cp1252 (default: UTF-8)")
    add("--decimal", metavar="MARK", help="a table's decimal mark, . or , if 1,234 is unclear")
    add("--identifier", metavar="COLUMN", help="the column that names a table's rows")
