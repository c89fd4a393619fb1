"""The course of the dimension through a net."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from idsam.common.figures import panels
from idsam.studies.layers import LayerDimension


def layers_figure(models: Mapping[str, Sequence[LayerDimension]]) -> Figure:
    """One line per model, in one panel per estimator. The models must have the same layers."""
    with panels(1, 2, (4, 3.4), sharey=True) as (figure, [row]):
        for axes, method in zip(row, ("mle", "twonn"), strict=True):
            lines = []
            for layers in models.values():
                values = [getattr(layer, method) for layer in layers]
                bounds = [getattr(layer, f"{method}_interval") or (None, None) for layer in layers]
                places = range(len(layers))
                [line] = axes.plot(places, np.array(values, float), marker="o")
                lows, highs = np.array(bounds, float).T
                axes.fill_between(places, lows, highs, color=line.get_color(), alpha=0.2, lw=0)
                lines.append(line)
            axes.set_xticks(places, [layer.name for layer in layers], rotation=45, ha="right")
            axes.set_title(f"{method}, with 95% intervals")
        row[0].set(ylabel="Intrinsic dimension", ylim=(0, None))
        figure.legend(lines, models.keys(), loc="outside upper center", ncols=len(models))
    return figure
