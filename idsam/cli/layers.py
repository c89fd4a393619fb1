"""`idsam layers`."""

import argparse
import dataclasses
from pathlib import Path

from idsam.analysis.layers import LayerDimension, check_options, measure_layers
from idsam.analysis.layers_figure import layers_figure
from idsam.cli.outputs import PLOT_SUFFIXES, check_output, print_json
from idsam.common.figures import save_figure
from idsam.common.tables import print_table
from idsam.data.dataset import ReadOptions
from idsam.inference.probes import open_probe


def run(arguments: argparse.Namespace) -> None:
    sampling = (arguments.k, arguments.max_samples, arguments.seed, arguments.memory_budget)
    check_options(*sampling)
    check_output("--plot", arguments.plot, [arguments.source], PLOT_SUFFIXES)
    reading = ("key", "layout", "data_dir", "encoding", "decimal", "identifier", "image_size")
    options = ReadOptions(with_labels=False, **{name: getattr(arguments, name) for name in reading})
    probe = open_probe(arguments.model, arguments.source, options, allow_code=arguments.allow_code)
    layers = measure_layers(probe, *sampling)
    if arguments.json:
        listed = [dataclasses.asdict(layer) for layer in layers]
        print_json({"model": arguments.model, "k": arguments.k, "layers": listed})
    else:
        print_table(["Layer", "Values", f"mle, k={arguments.k}", "twonn"], map(_row, layers))
        print(f"From {layers[0].num_samples:,} examples. In brackets is the 95% interval.")
    if arguments.plot:
        figure = layers_figure({Path(arguments.model).name: layers})
        save_figure(figure, arguments.plot, arguments.plot.suffix)


def _row(layer: LayerDimension) -> list[str]:
    estimates = _cell(layer.mle, layer.mle_interval), _cell(layer.twonn)
    return [layer.name, f"{layer.num_values:,}", *estimates]


def _cell(value: float | None, interval: tuple[float, float] | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1f}" + (f" ({interval[0]:.1f} to {interval[1]:.1f})" if interval else "")
