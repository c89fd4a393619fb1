"""The estimate against distance and against k, and the spread of the local estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from idsam.analysis.findings import Analysis
from idsam.common.figures import COLOURS, GREY, panels
from idsam.dimension.estimators.protocol import Scale
from idsam.dimension.neighbourhoods import IntrinsicDimension

_MAX_POINTS = 18


def dimension_figure(analysis: Analysis, title: str) -> Figure:
    whole, neighbourhoods = analysis.mle, analysis.neighbourhoods
    ks = np.unique(np.linspace(min(3, whole.k), whole.k, _MAX_POINTS).round().astype(int)).tolist()
    with panels(1, 3, (3.6, 3)) as (figure, [[against_distance, against_k, spread]]):
        figure.suptitle(title)
        _draw_scales(against_distance, analysis.best)
        for method in ("mle", "pope", "gride"):
            usable = [k for k in ks if neighbourhoods.supports(k, method)]
            _curve(against_k, usable, [neighbourhoods.estimate(k, method) for k in usable], method)
        against_k.set(xlabel="Neighbours, k", ylabel="Intrinsic dimension", ylim=(0, None))
        against_k.set_title("Against k, with 95% intervals")
        against_k.xaxis.get_major_locator().set_params(integer=True)
        against_k.legend()

        local = whole.local[np.isfinite(whole.local)]
        spread.hist(local, bins=40, range=(0, np.quantile(local, 0.995)))
        spread.axvline(whole.value, color=GREY, linestyle="--", label=f"Pooled: {whole.value:.1f}")
        spread.set(xlabel="Local dimension", ylabel="Points", title=f"Per point (k={whole.k})")
        spread.legend()
    return figure


def _draw_scales(axes: Any, best: IntrinsicDimension | None) -> None:
    if best is None:
        axes.set_axis_off()
        return
    distances = [scale.distance for scale in best.scales]
    _curve(axes, distances, best.scales, best.method)
    axes.plot(distances, [scale.mle for scale in best.scales], marker="o", label="mle")
    if best.holds_between:
        axes.axvspan(*best.holds_between, color=COLOURS[2], alpha=0.15, label="Where it holds")
        axes.axhline(best.value, color=GREY, linestyle="--")
    title = f"{best.value:.1f}" if best.holds_between else "no range of scales agrees"
    axes.set(xlabel="Distance to the 20th neighbour", ylabel="Intrinsic dimension")
    axes.set(xscale="log", yscale="log", title=f"Against distance: {title}")
    ticks = np.geomspace(min(distances), max(distances), 4)
    axes.set_xticks(ticks, [f"{each:.4g}" for each in ticks])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:.4g}")
    axes.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(3, 0.5)))
    axes.legend()


def _curve(
    axes: Any, x: Sequence[float], results: Sequence[IntrinsicDimension | Scale], label: str
) -> None:
    (line,) = axes.plot(x, [each.value for each in results], marker="o", label=label)
    if bounds := [each.interval for each in results if each.interval]:
        axes.fill_between(x, *np.transpose(bounds), color=line.get_color(), alpha=0.2, linewidth=0)
