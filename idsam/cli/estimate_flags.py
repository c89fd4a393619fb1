"""The flags of `idsam estimate`."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

from idsam.cli.flags import (
    MODEL_HELP,
    SOURCE_HELP,
    add_command,
    allow_code_flag,
    list_of,
    reading_flags,
)


def declare_estimate(commands: Any) -> None:
    summary = "measure a data set's intrinsic dimension, and the keep probability p' from it"
    add = add_command(commands, "estimate", summary, "mnist5k --k=5,20 --plot=dimension.png")
    add("source", help=SOURCE_HELP)
    add("--k", type=list_of(int), help="numbers of neighbours (default: 3,5,10,20)")
    methods_flag(add, "estimators to show side by side, such as ess,tle,local_pca, or all")
    add(
        "--metric",
        default="euclidean",
        help="euclidean (the default), cosine for embeddings, or precomputed for distances",
    )
    add("--reference", metavar="SOURCE", help="take each example's neighbours from this set")
    add("--features", metavar="MODEL", help=f"measure in the features of {MODEL_HELP}")
    add("--save-features", type=Path, metavar="FILE", help=".npy, or .npz with labels and names")
    allow_code_flag(add)
    add("--json", action="store_true", help="print one JSON object")
    add("--plot", type=Path, metavar="FILE", help="draw the estimate to a .png, .pdf or .svg file")
    add("--per-class", action="store_true", help="also measure each class alone")
    add("--local", type=Path, metavar="FILE", help="write each point's local dimension as CSV")
    add(
        "--anchors",
        type=number_or_all,
        metavar="N",
        help="ask about this many random rows, against all rows, or about all "
        "(default: 5,000 of more than 100,000 rows, but all for --local)",
    )
    add("--max-samples", type=int, help="use a random sample of at most this many rows")
    add("--repeats", type=int, default=1, help="average over this many samples")
    add("--seed", type=int, default=0, help="picks the anchors and the samples")
    add("--memory-budget", metavar="SIZE", help="such as 2GB (default: a quarter of the RAM)")
    add("--no-cache", action="store_true", help="neither use nor store a cached search")
    add("--image-size", type=int, help="resize and crop the images to this side")
    add("--labels", help="the labels' column, array or file, for --per-class; never a feature")
    _column_flags(add)
    reading_flags(add)


def methods_flag(add: Callable[..., Any], summary: str) -> None:
    add("--methods", "--method", type=list_of(str), default=[], metavar="NAME,...", help=summary)


def _column_flags(add: Callable[..., Any]) -> None:
    add(
        "--missing",
        type=list_of(str),
        default=[],
        metavar="VALUE,...",
        help="values that mean missing, such as -9999, in place of the usual ones",
    )
    columns: dict[str, Any] = {"type": column_names, "action": "extend", "metavar": "COLUMN,..."}
    add("--ignore", **columns, default=[], help="columns to leave out")
    add("--numbers", **columns, default=[], help="columns to read as numbers")
    add("--categories", **columns, default=[], help="columns to read as categories")
    add("--scale", help="standard or none (default: standard for tables, none for arrays)")


def number_or_all(text: str) -> int | str:
    return text if text == "all" else int(text)


def column_names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes, as in a CSV file."""
    (names,) = csv.reader([" ".join(text.split())], skipinitialspace=True)
    return [name.strip() for name in names if name.strip()]
