"""The files that `estimate` and `layers` write, which are checked before the work."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from idsam.common.errors import InputError, check_choice
from idsam.common.tables import write_csv
from idsam.dimension.neighbourhoods import IntrinsicDimension

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def check_output(
    flag: str,
    file: str | os.PathLike[str] | None,
    inputs: Iterable[Any],
    suffixes: Sequence[str] = (),
) -> Path | None:
    if file is None:
        return None
    path = Path(file).expanduser()
    if suffixes:
        check_choice(f"{flag}'s suffix", path.suffix.lower(), suffixes)
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written. Create the folder {path.parent} first.")
    named = [Path(each).expanduser() for each in inputs if isinstance(each, str | os.PathLike)]
    if path.exists() and any(each.exists() and path.samefile(each) for each in named):
        raise InputError(f"{path} is the data itself. Choose another name for the output.")
    return path


def local_columns(results: Collection[IntrinsicDimension]) -> dict[str, np.ndarray]:
    """By title: the textbook's local values, each method's own, and where they were measured."""
    ordered = sorted(results, key=lambda each: each.has_own_local)
    columns = {
        each.method if each.has_own_local else "local_dimension": each.local for each in ordered
    }
    best = max(results, key=lambda each: (bool(each.readings), each.k_used))
    parts = {"part": np.nan_to_num(best.part).astype(int)} if best.readings else {}
    return columns | parts | {"neighbour_distance": best.neighbour_distance}


def local_rows(
    columns: Mapping[str, np.ndarray], titles: Sequence[str], names: Sequence[str] | None = None
) -> Iterator[tuple[Any, ...]]:
    """Each example's name or number, and its values. Those that were no query are left out."""
    for row in np.flatnonzero(~np.isnan(next(iter(columns.values())))).tolist():
        values = (columns[title][row].item() if title in columns else "" for title in titles)
        yield names[row] if names else row, *values


def save_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, header, rows)
