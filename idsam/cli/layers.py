"""`idsam layers`."""

import argparse
import dataclasses
from pathlib import Path

from idsam.analysis.layers import LayerDimension, check_options, layer_dimensions, measure_layers
from idsam.cli.outputs import PLOT_SUFFIXES, check_output, print_json, without_agreement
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
    names = ("k", "max_samples", "seed", "memory_budget")
    sampling = {name: getattr(arguments, name) for name in names}
    if arguments.source is None:
        if arguments.key:
            raise InputError("Every array of activations is measured, so leave --key out.")
        return layer_dimensions(arguments.model, layout=arguments.layout, **sampling)
    check_options(*sampling.values())
    from idsam.inference.probes import open_probe  # Flax is slow to import.

    reading = ("key", "layout", "data_dir", "encoding", "decimal", "identifier", "image_size")
    options = ReadOptions(with_labels=False, **{name: getattr(arguments, name) for name in reading})
    probe = open_probe(arguments.model, arguments.source, options, allow_code=arguments.allow_code)
    return measure_layers(probe, **sampling)


def _row(layer: LayerDimension) -> list[str]:
    best = _cell(layer.calibrated, layer.calibrated_interval)
    if layer.scales and not layer.holds_between:
        best = without_agreement([scale.value for scale in layer.scales])
    others = _cell(layer.mle, layer.mle_interval), _cell(layer.twonn)
    return [layer.name, f"{layer.num_values:,}", best, *others]


def _cell(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" + (f" ({interval[0]:.1f} to {interval[1]:.1f})" if interval else "")
