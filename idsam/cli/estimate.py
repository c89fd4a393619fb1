"""`idsam estimate`."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from idsam.cli.estimate_source import read_source
from idsam.cli.estimate_text import print_findings
from idsam.common.errors import InputError, check_choice
from idsam.common.storage import cache_directory
from idsam.common.tables import write_csv
from idsam.data.dataset import Dataset
from idsam.dimension.estimators import check_method
from idsam.dimension.intrinsic import dimension_by_class, find_neighbourhoods
from idsam.studies.findings import DEFAULT_KS, describe, estimates_by_size


def run(arguments: argparse.Namespace) -> None:
    _check_flags(arguments)
    dataset, preparation = read_source(arguments)
    examples = dataset.train.examples
    # A small set still gets the default values of k that it can support.
    count = min(len(examples), arguments.max_samples or len(examples))
    ks = sorted(set(arguments.k or [k for k in DEFAULT_KS if k < count] or DEFAULT_KS[:1]))
    searching = ("anchors", "max_samples", "repeats", "seed", "memory_budget")
    search = {name: getattr(arguments, name) for name in searching}
    search["cache_dir"] = None if arguments.no_cache else cache_directory()

    neighbourhoods = find_neighbourhoods(examples, ks[-1], **search)
    findings = describe(neighbourhoods, ks, examples.shape[1:]) | preparation
    if arguments.per_class:
        findings["classes"] = _by_class(dataset, ks[-1], search)
    if arguments.json:
        print(json.dumps(_finite(findings), indent=2, allow_nan=False))
    else:
        print_findings(arguments.source, findings)
    whole = neighbourhoods.estimate(ks[-1], "mle")
    if arguments.local:
        names = dataset.train.names or range(len(examples))
        rows = zip(names, whole.local.tolist(), strict=True)
        with arguments.local.open("w", encoding="utf-8", newline="") as file:
            write_csv(
                file, ["example", "local_dimension"], (r for r in rows if not math.isnan(r[1]))
            )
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
    if arguments.plot:
        check_choice("--plot's suffix", arguments.plot.suffix.lower(), (".png", ".pdf", ".svg"))
    for path in filter(None, (arguments.plot, arguments.local)):
        if not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Create the folder {path.parent} first.")
        if path.exists() and Path(arguments.source).exists() and path.samefile(arguments.source):
            raise InputError(f"{path} is the data itself. Choose another name for the output.")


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


def _finite(value: Any) -> Any:
    """JSON has no infinity, so it becomes null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
