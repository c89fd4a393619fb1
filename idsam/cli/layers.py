"""`idsam layers`."""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from idsam.analysis.findings import ByMethod
from idsam.analysis.layers import (
    DEFAULT_METHODS,
    LayerDimension,
    LayerOptions,
    layer_dimensions,
    measure_layers,
)
from idsam.analysis.output_files import (
    PLOT_SUFFIXES,
    check_output,
    local_columns,
    local_rows,
    save_csv,
)
from idsam.cli.flags import READING, values_of
from idsam.cli.outputs import as_cell, print_json, say
from idsam.common.errors import InputError
from idsam.common.tables import print_table
from idsam.data.dataset import ReadOptions
from idsam.dimension.estimators import METHODS
from idsam.dimension.neighbourhoods import IntrinsicDimension


def run(arguments: argparse.Namespace) -> None:
    inputs = arguments.model, arguments.source
    plot = check_output("--plot", arguments.plot, inputs, PLOT_SUFFIXES)
    local = check_output("--local", arguments.local, inputs)
    layers = _measure(arguments)
    if arguments.json:
        listed = [_as_json(layer) for layer in layers]
        print_json(values_of(arguments, "model", "k", "metric") | {"layers": listed})
    else:
        _print(layers, arguments.k)
    if local:
        _save_local(local, layers)
    if plot:
        # matplotlib is slow to import.
        from idsam.analysis.layers_figure import layers_figure
        from idsam.common.figures import save_figure

        save_figure(layers_figure(layers), plot, plot.suffix)


def _measure(arguments: argparse.Namespace) -> list[LayerDimension]:
    given = values_of(arguments, "k", "metric", "max_samples", "seed", "memory_budget")
    given["methods"] = arguments.methods or DEFAULT_METHODS
    if arguments.source is None:
        if arguments.key:
            raise InputError("Every array of activations is measured, so leave --key out.")
        return layer_dimensions(arguments.model, layout=arguments.layout, **given)
    options = LayerOptions(**given)
    from idsam.inference.probes import open_probe  # Flax is slow to import.

    reading = ReadOptions(with_labels=False, **values_of(arguments, *READING, "image_size"))
    probe = open_probe(arguments.model, arguments.source, reading, allow_code=arguments.allow_code)
    return measure_layers(probe, options)


def _as_json(layer: LayerDimension) -> dict[str, Any]:
    methods = [dataclasses.asdict(ByMethod.of(each)) for each in layer.methods.values()]
    return dataclasses.asdict(dataclasses.replace(layer, methods={})) | {"methods": methods}


def _print(layers: Sequence[LayerDimension], k: int) -> None:
    methods = list(dict.fromkeys(method for layer in layers for method in layer.methods))
    titles = (f"{each}, k={k}" if METHODS[each].TRAITS.reads_k else each for each in methods)
    print_table(
        ["Layer", "Values", *titles],
        (
            [x.name, f"{x.num_values:,}", *(_cell(x.methods.get(m)) for m in methods)]
            for x in layers
        ),
    )
    count = max(layer.num_samples for layer in layers)
    print(f"From {count:,} examples. In brackets is the 95% interval.")
    if any(len(layer.readings) > 1 for layer in layers):
        print("A layer with several readings has its headline first. --json gives their shares.")
    for reason in dict.fromkeys(layer.reason for layer in layers if layer.reason):
        names = ", ".join(layer.name for layer in layers if layer.reason == reason)
        say(f"? marks a guess, in {names}. {reason} Report another method there, with its k.")


def _cell(result: IntrinsicDimension | None) -> str:
    if result is None:
        return "-"
    if not result.readings:
        return as_cell(result.value, result.interval, digits=1)
    cells = (as_cell(x.value, x.interval, digits=1) + "?" * (not x.holds) for x in result.readings)
    return "; ".join(cells)


def _save_local(path: Path, layers: Sequence[LayerDimension]) -> None:
    """A row for each layer and example, with the columns of `estimate --local`."""
    tables = {each.name: local_columns(each.methods.values()) for each in layers if each.methods}
    header = list(dict.fromkeys(title for columns in tables.values() for title in columns))
    rows = ((name, *row) for name, columns in tables.items() for row in local_rows(columns, header))
    save_csv(path, ["layer", "example", *header], rows)
