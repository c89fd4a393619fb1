"""`idsam layers`."""

import argparse
import dataclasses
from pathlib import Path

from idsam.analysis.layers import LayerDimension, check_options, layer_dimensions, measure_layers
from idsam.cli.flags import READING, values_of
from idsam.cli.outputs import PLOT_SUFFIXES, as_cell, check_output, print_json, without_agreement
from idsam.common.errors import InputError
from idsam.common.tables import print_table
from idsam.data.dataset import ReadOptions


def run(arguments: argparse.Namespace) -> None:
    check_output("--plot", arguments.plot, [arguments.model, arguments.source], PLOT_SUFFIXES)
    layers = _measure(arguments)
    if arguments.json:
        listed = [dataclasses.asdict(layer) for layer in layers]
        print_json({"model": arguments.model, "k": arguments.k, "layers": listed})
    else:
        header = ["Layer", "Values", "calibrated", f"mle, k={arguments.k}", "twonn"]
        print_table(header, map(_row, layers))
        count = max(layer.num_samples for layer in layers)
        print(f"From {count:,} examples. In brackets is the 95% interval.")
    if arguments.plot:
        # matplotlib is slow to import.
        from idsam.analysis.layers_figure import layers_figure
        from idsam.common.figures import save_figure

        figure = layers_figure({Path(arguments.model).name: layers})
        save_figure(figure, arguments.plot, arguments.plot.suffix)


def _measure(arguments: argparse.Namespace) -> list[LayerDimension]:
    sampling = values_of(arguments, "k", "max_samples", "seed", "memory_budget")
    if arguments.source is None:
        if arguments.key:
            raise InputError("Every array of activations is measured, so leave --key out.")
        return layer_dimensions(arguments.model, layout=arguments.layout, **sampling)
    check_options(**sampling)
    from idsam.inference.probes import open_probe  # Flax is slow to import.

    options = ReadOptions(with_labels=False, **values_of(arguments, *READING, "image_size"))
    probe = open_probe(arguments.model, arguments.source, options, allow_code=arguments.allow_code)
    return measure_layers(probe, **sampling)


def _row(layer: LayerDimension) -> list[str]:
    best = as_cell(layer.calibrated, layer.calibrated_interval, digits=1)
    if layer.scales and not layer.holds_between:
        best = without_agreement([scale.value for scale in layer.scales])
    others = as_cell(layer.mle, layer.mle_interval, digits=1), as_cell(layer.twonn, digits=1)
    return [layer.name, f"{layer.num_values:,}", best, *others]
