"""`idsam estimate`."""

import argparse
import dataclasses
import math
from pathlib import Path
from typing import Any

from idsam.analysis.estimate import DEFAULT_KS, Analysis, analyse
from idsam.analysis.source import Source, as_numbers, read_features, read_source, save_features
from idsam.cli.estimate_text import print_analysis
from idsam.cli.flags import READING, values_of
from idsam.cli.outputs import PLOT_SUFFIXES, check_output, print_json
from idsam.common.errors import InputError, check_choice
from idsam.common.storage import cache_directory
from idsam.common.tables import write_csv
from idsam.data.dataset import ReadOptions
from idsam.data.preprocessing.columns import SCALES
from idsam.dimension.estimators import check_method
from idsam.neighbours.spaces import METRICS


def run(arguments: argparse.Namespace) -> None:
    _check_flags(arguments)
    source = _read(arguments)
    sampling = ("anchors", "max_samples", "repeats", "seed")
    search = values_of(arguments, "metric", "memory_budget", *sampling)
    if arguments.local and arguments.anchors is None:
        search["anchors"] = "all"
    search["cache_dir"] = None if arguments.no_cache else cache_directory()
    analysis = analyse(source, arguments.k or (), arguments.methods, arguments.per_class, **search)
    if arguments.json:
        print_json(_as_json(analysis) | source.preparation)
    else:
        print_analysis(source, analysis)
    if arguments.local:
        _write_local(arguments.local, source, analysis)
    if arguments.plot:
        # matplotlib is slow to import.
        from idsam.analysis.estimate_figure import dimension_figure
        from idsam.common.figures import save_figure

        figure = dimension_figure(analysis, Path(source.name).name)
        save_figure(figure, arguments.plot, arguments.plot.suffix)


def _check_flags(arguments: argparse.Namespace) -> None:
    for k in arguments.k or ():
        check_method("mle", k)
    for method in arguments.methods:
        if method != "all":
            check_method(method, max(arguments.k or DEFAULT_KS))
    check_choice("--metric", arguments.metric, METRICS)
    check_choice("The scale", arguments.scale or "none", SCALES)
    if arguments.per_class and arguments.reference:
        raise InputError(
            "--per-class takes neighbours from each class, and --reference from another set. "
            "Choose one."
        )
    if arguments.save_features and not arguments.features:
        raise InputError("--save-features needs a model. Name one with --features.")
    inputs = (arguments.source, arguments.reference)
    check_output("--plot", arguments.plot, inputs, PLOT_SUFFIXES)
    check_output("--local", arguments.local, inputs)
    check_output("--save-features", arguments.save_features, inputs, (".npy", ".npz"))


def _read(arguments: argparse.Namespace) -> Source:
    given = values_of(arguments, *READING, "labels", "image_size")
    lists = values_of(arguments, "ignore", "numbers", "categories", "missing")
    given |= {name: tuple(items) for name, items in lists.items()}
    saved = arguments.save_features
    saves_labels = saved is not None and saved.suffix.lower() == ".npz"
    options = ReadOptions(**given, with_labels=arguments.per_class or saves_labels)
    names = arguments.source, arguments.reference
    if arguments.features:
        source = read_features(*names, options, arguments.features, arguments.allow_code)
    else:
        source = read_source(*names, options)
    if saved:
        save_features(saved, source.dataset.train)
    return as_numbers(source, options, arguments.scale)


def _as_json(analysis: Analysis) -> dict[str, Any]:
    found = dataclasses.asdict(analysis.findings)
    if analysis.chosen:
        found["methods"] = [
            {
                "method": each.method,
                "k": each.k_used,
                "value": each.value,
                "interval": each.interval,
            }
            for each in analysis.chosen
        ]
    if classes := [dataclasses.asdict(each) for each in analysis.classes]:
        found["classes"] = [{"class": each.pop("name"), **each} for each in classes]
    return found


def _write_local(path: Path, source: Source, analysis: Analysis) -> None:
    """One row for each query, and one more column for each method with local values of its own."""
    columns = {"local_dimension": analysis.mle.local}
    columns |= {each.method: each.local for each in analysis.chosen if each.has_own_local}
    names = source.dataset.train.names or range(len(analysis.mle.local))
    rows = zip(names, *(column.tolist() for column in columns.values()), strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, ["example", *columns], (row for row in rows if not math.isnan(row[1])))
