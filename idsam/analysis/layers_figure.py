"""The course of the dimension through a net."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from idsam.analysis.layers import LayerDimension
from idsam.common.figures import panels


def layers_figure(models: Mapping[str, Sequence[LayerDimension]]) -> Figure:
    """One line per model, in one panel per estimator. The models must have the same layers."""
    with panels(1, 2, (4, 3.4), sharey=True) as (figure, [[mle, twonn]]):
        for layers in models.values():
            places, names = range(len(layers)), [layer.name for layer in layers]
            for axes, method in ((mle, "mle"), (twonn, "twonn")):
                values = np.array([getattr(layer, method) for layer in layers], float)
                [line] = axes.plot(places, values, marker="o")
                axes.set_xticks(places, names, rotation=45, horizontalalignment="right")
            bounds = np.array([layer.mle_interval or (None, None) for layer in layers], float)
            mle.fill_between(places, *bounds.T, color=line.get_color(), alpha=0.2, linewidth=0)
        mle.set(title="mle, with 95% intervals", ylabel="Intrinsic dimension", ylim=(0, None))
        twonn.set_title("twonn")
        figure.legend(mle.lines, models.keys(), loc="outside upper center", ncols=len(models))
    return figure
