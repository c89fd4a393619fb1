"""The estimate against k and against the sample's size, and the spread of the local estimates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from idsam.common.figures import GREY, log_x, panels
from idsam.dimension.neighbourhoods import IntrinsicDimension, Neighbourhoods

_MAX_POINTS = 18


def dimension_figure(
    neighbourhoods: Neighbourhoods, by_size: Sequence[IntrinsicDimension], title: str
) -> Figure:
    """`by_size` holds estimates at one k, from growing samples up to the whole."""
    whole = by_size[-1]
    ks = np.unique(np.linspace(min(3, whole.k), whole.k, _MAX_POINTS).round().astype(int)).tolist()
    with panels(1, 3, (3.4, 3)) as (figure, [[against_k, against_size, spread]]):
        figure.suptitle(title)
        for method in ("mle", "pope", "gride"):
            usable = [k for k in ks if k >= 3 or method != "pope"]
            _curve(against_k, usable, [neighbourhoods.estimate(k, method) for k in usable], method)
        against_k.set(xlabel="Neighbours, k", ylabel="Intrinsic dimension", ylim=(0, None))
        against_k.set_title("Against k, with 95% intervals")
        against_k.xaxis.get_major_locator().set_params(integer=True)
        against_k.legend()

        _curve(against_size, [each.num_samples for each in by_size], by_size, whole.method)
        log_x(against_size)
        against_size.set_xticks([each.num_samples for each in by_size])
        against_size.set(xlabel="Sample size", ylabel="Intrinsic dimension", ylim=(0, None))
        against_size.set_title(f"Against sample size ({whole.method}, k={whole.k})")

        local = whole.local[np.isfinite(whole.local)]
        spread.hist(local, bins=40, range=(0, np.quantile(local, 0.995)))
        spread.axvline(whole.value, color=GREY, linestyle="--", label=f"Pooled: {whole.value:.1f}")
        spread.set(xlabel="Local dimension", ylabel="Points", title=f"Per point (k={whole.k})")
        spread.legend()
    return figure


def _curve(axes: Any, x: Sequence[int], results: Sequence[IntrinsicDimension], label: str) -> None:
    (line,) = axes.plot(x, [each.value for each in results], marker="o", label=label)
    if bounds := [each.interval for each in results if each.interval]:
        axes.fill_between(x, *np.transpose(bounds), color=line.get_color(), alpha=0.2, linewidth=0)
