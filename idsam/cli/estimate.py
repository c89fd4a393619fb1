"""`idsam estimate`."""

import argparse
import math
from pathlib import Path
from typing import Any

from idsam.cli.estimate_source import read_source
from idsam.cli.estimate_text import print_findings
from idsam.cli.outputs import PLOT_SUFFIXES, check_output, print_json
from idsam.common.errors import InputError, check_choice
from idsam.common.storage import cache_directory
from idsam.common.tables import write_csv
from idsam.data.dataset import Dataset
from idsam.dimension.estimators import METHODS, check_method
from idsam.dimension.intrinsic import dimension_by_class
from idsam.dimension.neighbourhoods import IntrinsicDimension, Neighbourhoods, find_neighbourhoods
from idsam.neighbours.spaces import METRICS
from idsam.studies.findings import DEFAULT_KS, describe, estimates_by_size, side_by_side


def run(arguments: argparse.Namespace) -> None:
    _check_flags(arguments)
    dataset, reference, preparation = read_source(arguments)
    examples = dataset.train.examples
    # A small set still gets the default values of k that it can support.
    count = min(len(examples), arguments.max_samples or len(examples))
    count = count if reference is None else len(reference)
    ks = sorted(set(arguments.k or [k for k in DEFAULT_KS if k < count] or DEFAULT_KS[:1]))
    searching = ("metric", "anchors", "max_samples", "repeats", "seed", "memory_budget")
    search = {name: getattr(arguments, name) for name in searching}
    search["reference"] = reference
    search["cache_dir"] = None if arguments.no_cache else cache_directory()

    neighbourhoods = find_neighbourhoods(examples, ks[-1], **search)
    findings = describe(neighbourhoods, ks, examples.shape[1:]) | preparation
    chosen = _chosen_estimates(neighbourhoods, ks[-1], arguments.methods)
    if chosen:
        findings["methods"] = side_by_side(chosen)
    if arguments.per_class:
        findings["classes"] = _by_class(dataset, ks[-1], search)
    if arguments.json:
        print_json(findings)
    else:
        print_findings(arguments.source, findings)
    whole = neighbourhoods.estimate(ks[-1], "mle")
    if arguments.local:
        _write_local(arguments.local, dataset, whole, chosen)
    if arguments.plot:
        # matplotlib is slow to import.
        from idsam.common.figures import save_figure
        from idsam.dimension.plots import dimension_figure

        by_size = estimates_by_size(examples, whole, **search)
        figure = dimension_figure(neighbourhoods, by_size, Path(arguments.source).name)
        save_figure(figure, arguments.plot, arguments.plot.suffix)


def _check_flags(arguments: argparse.Namespace) -> None:
    for k in arguments.k or ():
        check_method("mle", k)
    for method in arguments.methods:
        if method != "all":
            check_method(method, max(arguments.k or DEFAULT_KS))
    check_choice("--metric", arguments.metric, METRICS)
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


def _chosen_estimates(
    neighbourhoods: Neighbourhoods, k: int, methods: list[str]
) -> list[IntrinsicDimension]:
    if "all" in methods:
        methods = [method for method in METHODS if neighbourhoods.supports(k, method)]
    return [neighbourhoods.estimate(k, method) for method in dict.fromkeys(methods)]


def _write_local(
    path: Path, dataset: Dataset, whole: IntrinsicDimension, chosen: list[IntrinsicDimension]
) -> None:
    """One row for each query, and one more column for each method with local values of its own."""
    columns = {"local_dimension": whole.local}
    columns |= {each.method: each.local for each in chosen if METHODS[each.method].TRAITS.is_local}
    names = dataset.train.names or range(len(whole.local))
    rows = zip(names, *(column.tolist() for column in columns.values()), strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, ["example", *columns], (row for row in rows if not math.isnan(row[1])))


def _by_class(dataset: Dataset, k: int, search: dict[str, Any]) -> list[dict[str, Any]]:
    assert dataset.train.labels is not None
    results = dimension_by_class(dataset.train.examples, dataset.train.labels, k, **search)
    return [
        {
            "class": dataset.label_names[label] if dataset.label_names else str(label),
            "num_samples": result.num_samples,
            "k": k,
            "mle": result.value,
            "mle_interval": result.interval,
        }
        for label, result in results.items()
    ]
