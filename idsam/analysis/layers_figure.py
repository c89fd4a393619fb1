"""The course of the dimension through a net."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from idsam.analysis.layers import LayerDimension
from idsam.common.figures import panels

_METHODS = {
    "calibrated": "calibrated (hollow: no range of scales agrees)",
    "mle": "mle, with 95% intervals",
    "twonn": "twonn",
}


def layers_figure(models: Mapping[str, Sequence[LayerDimension]]) -> Figure:
    """One line per model, in one panel per estimator. The models must have the same layers."""
    with panels(1, len(_METHODS), (3.6, 3.4), sharey=True) as (figure, [row]):
        for axes, (method, title) in zip(row, _METHODS.items(), strict=True):
            for layers in models.values():
                _draw(axes, layers, method)
            axes.set_title(title)
        row[0].set(ylabel="Intrinsic dimension", ylim=(0, None))
        figure.legend(row[-1].lines, models.keys(), loc="outside upper center", ncols=len(models))
    return figure


def _draw(axes: Any, layers: Sequence[LayerDimension], method: str) -> None:
    places, names = np.arange(len(layers)), [layer.name for layer in layers]
    values = np.array([getattr(layer, method) for layer in layers], float)
    [line] = axes.plot(places, values, marker="o")
    axes.set_xticks(places, names, rotation=45, horizontalalignment="right")
    intervals = [getattr(layer, f"{method}_interval", None) or (None, None) for layer in layers]
    bounds = np.array(intervals, float)
    if method == "calibrated":
        is_open = np.array([not layer.holds_between for layer in layers])
        axes.plot(places[is_open], values[is_open], "o", color=line.get_color(), mfc="white")
        bounds[is_open] = np.nan
    axes.fill_between(places, *bounds.T, color=line.get_color(), alpha=0.2, linewidth=0)
