"""The study's figures, tables and page."""

import operator
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from idsam.common.figures import COLOURS, GREY, log_x, panels
from idsam.config.fields import flatten
from idsam.studies.curves import MAGNITUDES, PANEL_SIZE, PERCENTAGES, POINTS, axis_limits, band
from idsam.studies.formatting import percent, points
from idsam.studies.page import Chart, Section, TextTable, write_page
from idsam.studies.statistics import ALPHA, Mean, holm, mean_of

SURFACE_EXTENT = 3
_ARMS = {"plain": "No dropout", "dropout": "Dropout"}
_MEASURES = {
    "weight_norm": "Weight norm",
    "sharpness": "Sharpness",
    "sensitivity": "Sensitivity",
    "neuron_loss": "Accuracy lost to neuron loss",
}
_POSSIBLE = {"accuracy": PERCENTAGES, "neuron_loss": PERCENTAGES, "gap": POINTS}

Cell = dict[str, Any]
Result = dict[str, Any]
Quantity = Callable[[dict[str, list[float]]], Any]


def write_study_page(folder: Path, result: Result, surfaces: list[Cell]) -> None:
    def accuracy(arm: dict[str, list[float]]) -> Any:
        return 100 * np.array(arm["test_accuracy"])

    def gap(arm: dict[str, list[float]]) -> Any:
        return 100 * np.array(arm["train_accuracy"]) - accuracy(arm)

    def damaged(arm: dict[str, list[float]]) -> Any:
        return accuracy(arm) - 100 * np.array(arm["neuron_loss"])

    def curves(name: str, label: str, quantity: Quantity) -> list[Chart]:
        return list(_against_size(result, name, label, quantity))

    measured = [
        chart
        for name in ("weight_norm", "sharpness", "sensitivity")
        for chart in curves(name, _MEASURES[name], operator.itemgetter(name))
    ]
    settings = [
        [name, str(value)]
        for name, value in flatten(result["config"]).items()
        if value not in (None, (), [])
    ]
    sections = [
        Section(
            "Accuracy and the generalisation gap",
            charts=curves("accuracy", "Test accuracy (%)", accuracy)
            + curves("gap", "Training minus test accuracy (points)", gap),
        ),
        Section("Complexity", charts=measured),
        Section("Dropout's gain against each measure", charts=list(_gains(result))),
        Section(
            "Neuron loss",
            ["Both kinds of net are tested here with dropout on."],
            curves("neuron_loss", "Test accuracy with units dropped (%)", damaged),
        ),
        *([Section("Prediction surfaces", charts=[_surfaces(surfaces)])] if surfaces else []),
        Section(
            "Numbers", tables=[_table(result), TextTable("Settings.", ["Field", "Value"], settings)]
        ),
    ]
    write_page(folder / "report.html", "When does dropout help?", summary(result), sections)


def summary(result: Result) -> list[str]:
    """Where dropout helped and where it hurt, after correcting for the number of comparisons."""
    if result["config"]["num_seeds"] < 2:
        return ["No verdict: one seed cannot tell a gain from noise."]
    cells = result["cells"]
    gains = [_gain(result, cell) for cell in cells]
    corrected = holm([gain.p_value for gain in gains])
    clear = [
        (cell, gain.value)
        for cell, gain, p_value in zip(cells, gains, corrected, strict=True)
        if p_value < ALPHA
    ]

    def listing(width: int, sign: int) -> str:
        found = [
            f"{_size_label(cell)} ({100 * gain:+.1f})"
            for cell, gain in clear
            if cell["width"] == width and np.sign(gain) == sign
        ]
        return f"at {'; '.join(found)}" if found else "nowhere"

    return [
        f"Training sizes at which dropout changed test accuracy (in points), over "
        f"{result['config']['num_seeds']} paired seeds and corrected for {len(cells)} comparisons:",
        *(
            f"Width {width}: it helped {listing(width, 1)}. It hurt {listing(width, -1)}."
            for width in result["config"]["widths"]
        ),
    ]


def _size_label(cell: Cell) -> str:
    size = f"{cell['size']:,}"
    return f"{size} trained longer" if cell["kind"] == "control" else size


def _gain(result: Result, cell: Cell) -> Mean:
    differences = np.subtract(cell["dropout"]["test_accuracy"], cell["plain"]["test_accuracy"])
    return mean_of(differences, resolution=1 / result["test_size"])


def _select(result: Result, kind: str, width: int) -> list[Cell]:
    return [cell for cell in result["cells"] if (cell["kind"], cell["width"]) == (kind, width)]


def _against_size(result: Result, name: str, label: str, quantity: Quantity) -> Iterator[Chart]:
    for width in result["config"]["widths"]:
        drawn = []
        with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
            for (arm, title), colour in zip(_ARMS.items(), COLOURS, strict=False):
                for kind, line, suffix in (
                    ("main", "-", ""),
                    ("control", "--", ", trained longer"),
                ):
                    if cells := _select(result, kind, width):
                        sizes, values = (
                            [c["size"] for c in cells],
                            [quantity(c[arm]) for c in cells],
                        )
                        band(
                            axes, sizes, values, color=colour, linestyle=line, label=title + suffix
                        )
                        drawn += values
            if name in ("accuracy", "neuron_loss") and result["best_accuracy"]:
                axes.axhline(100 * result["best_accuracy"], c=GREY, ls=":", label="Best possible")
                drawn.append([100 * result["best_accuracy"]])
            log_x(axes)
            axes.set(xlabel="Training examples", ylabel=label, title=f"Width {width}")
            if name == "sharpness":
                axes.set_yscale("log")
                axes.yaxis.set_major_formatter("{x:g}")
                axes.tick_params(axis="y", which="minor", labelleft=False)
            else:
                axes.set_ylim(axis_limits(drawn, _POSSIBLE.get(name, MAGNITUDES)))
            figure.legend(loc="outside lower center", ncols=2)
        caption = f"{label}, for two hidden layers of {width}: means with 95% intervals."
        yield Chart(f"{name}-width-{width}", figure, caption)


def _gains(result: Result) -> Iterator[Chart]:
    for name, label in _MEASURES.items():
        with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
            axes.axhline(0, color=GREY, linewidth=0.8)
            for width in result["config"]["widths"]:
                cells = _select(result, "main", width)
                x = [mean_of(cell["plain"][name]) for cell in cells]
                y = [_gain(result, cell) for cell in cells]
                values = [m.value for m in x], [100 * m.value for m in y]
                has_spread = min(len(set(each)) for each in values) > 2
                rank = (
                    f" (rank correlation {stats.spearmanr(*values)[0]:.2f})" if has_spread else ""
                )
                axes.errorbar(
                    *values,
                    xerr=[m.half_width for m in x],
                    yerr=[100 * m.half_width for m in y],
                    fmt="o",
                    elinewidth=0.8,
                    label=f"Width {width}{rank}",
                )
            axes.set(xlabel=f"{label}, trained without dropout", ylabel="Dropout's gain (points)")
            figure.legend(loc="outside lower center", ncols=2)
        yield Chart(f"gain-{name}", figure, "One point per training size, with 95% intervals.")


def _surfaces(cells: list[Cell]) -> Chart:
    rows, limits = _ARMS | {"neuron_loss": "Neuron loss"}, (-SURFACE_EXTENT, SURFACE_EXTENT)
    with panels(len(rows), len(cells), (2.1, 1.9), sharex=True, sharey=True) as (figure, grid):
        for line, (name, title) in zip(grid, rows.items(), strict=True):
            line[0].set_ylabel(title)
            for axes, cell in zip(line, cells, strict=True):
                style = {"cmap": "RdBu_r", "vmin": 0, "vmax": 1}
                image = axes.imshow(cell[name], origin="lower", extent=limits * 2, **style)
                x, y = np.transpose(cell["points"])
                axes.scatter(x, y, 7, cell["labels"], edgecolors="white", linewidths=0.3, **style)
                axes.set(xlim=limits, ylim=limits)
                axes.grid(False)
        for axes, cell in zip(grid[0], cells, strict=True):
            axes.set_title(f"{cell['size']:,} examples")
        figure.colorbar(image, ax=grid, shrink=0.5, label="Probability of the red class")
    caption = (
        f"One seed of the net of width {cells[0]['width']} on 2-dimensional Gaussians, with up to "
        "200 of its training points. The last row is the first with one set of units dropped."
    )
    return Chart("surfaces", figure, caption, is_wide=True)


def _table(result: Result) -> TextTable:
    return TextTable(
        "Test accuracy in percent and dropout's paired gain, with uncorrected 95% intervals. The "
        "measures are means for the nets trained without dropout.",
        ["Width", "Examples", "Steps", *_ARMS.values(), "Gain (points)", *_MEASURES.values()],
        [
            [
                *(f"{cell[name]:,}" for name in ("width", "size", "steps")),
                *(percent(cell[arm]["test_accuracy"]) for arm in _ARMS),
                points(_gain(result, cell)),
                *(f"{np.mean(cell['plain'][name]):.3g}" for name in _MEASURES),
            ]
            for cell in result["cells"]
        ],
    )
