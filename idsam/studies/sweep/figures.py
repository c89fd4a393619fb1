"""The report's figures for one scenario."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from idsam.common.figures import COLOURS, GREY, panels
from idsam.studies.formatting import PANEL_SIZE, band
from idsam.studies.page import Picture
from idsam.studies.statistics import mean_of
from idsam.studies.sweep.plan import BASELINE, GRID, NO_DROPOUT, PRIMARY, Arm
from idsam.studies.sweep.results import Results

_MIN_BIN_COUNT = 10
_LINEAR_POINTS = 5
_ROLE_COLOURS = {PRIMARY: COLOURS[1], BASELINE: COLOURS[2], NO_DROPOUT: COLOURS[3]}


def scenario_pictures(results: Results, scenario: str) -> Iterator[Picture]:
    arms = [arm for arm in results.arms(scenario) if results.finished(arm)]
    if len(arms) > 1:
        test = {arm: 100 * np.array(results.values(arm, "test_accuracy")) for arm in arms}
        gap = {
            arm: 100 * np.array(results.values(arm, "train_accuracy")) - test[arm] for arm in arms
        }
        yield Picture(
            f"{scenario}-accuracy",
            _against_keep_prob(test, "Test accuracy (%)"),
            "Test accuracy: means with 95% intervals, and each seed in grey.",
        )
        if gains := _gains_over_baseline(results, scenario):
            yield Picture(
                f"{scenario}-paired",
                _paired(gains),
                "The same, paired: each run minus the baseline's run of its seed. This removes the "
                "luck that a seed's arms share. The intervals are not corrected for their number.",
            )
        yield Picture(
            f"{scenario}-gap",
            _against_keep_prob(gap, "Training minus test accuracy (points)"),
            "The generalisation gap. Training accuracy is taken with dropout and augmentation off.",
        )
    featured = _featured(results, scenario)
    lines = (line for each in results.outcomes for line in each.history)
    if len({line["step"] for line in lines if "test_loss" in line}) > 1:
        for field, label in (("accuracy", "Accuracy (%)"), ("loss", "Cross-entropy")):
            yield Picture(
                f"{scenario}-curves-{field}",
                _curves(results, featured, field, label),
                f"Learning curves: test {field} (solid) and training {field} (dashed).",
            )
    if any(results.finished(arm) for arm in featured):
        yield Picture(
            f"{scenario}-calibration",
            _calibration(results, featured),
            "Calibration on the test split, seeds pooled, in bins of at least ten examples. Below "
            "the diagonal is overconfident.",
        )


def _gains_over_baseline(results: Results, scenario: str) -> dict[Arm, np.ndarray]:
    if (baseline := results.arm(scenario, BASELINE)) is None:
        return {}
    gains = {arm: results.differences(arm, baseline) for arm in results.arms(scenario)}
    return {arm: 100 * np.array(sample) for arm, sample in gains.items() if sample}


def _featured(results: Results, scenario: str) -> dict[Arm, str]:
    """The arms that get a curve, with their colours."""
    found = {results.arm(scenario, role): colour for role, colour in _ROLE_COLOURS.items()}
    return {arm: c for arm, c in found.items() if arm} or {results.arms(scenario)[0]: COLOURS[0]}


def _legend_label(arm: Arm) -> str:
    return f"{arm.label} (keep {arm.keep_prob:.2f})"


def _against_keep_prob(values: dict[Arm, np.ndarray], label: str) -> Figure:
    with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
        _draw_arms(axes, values, label)
    return figure


def _paired(gains: dict[Arm, np.ndarray]) -> Figure:
    label = "Test accuracy minus baseline's (points)"
    with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
        _draw_arms(axes, gains, label)
        axes.axhline(0, linestyle=":", color=GREY)
        low, high = axes.get_ylim()
        # One arm that collapses would flatten all the others.
        if high - low > 5 * _LINEAR_POINTS:
            axes.set_yscale("symlog", linthresh=_LINEAR_POINTS, linscale=1.5)
            ticks = [sign * size for size in (2, 5, 10, 20, 50) for sign in (-1, 1)]
            axes.set_yticks([0, *ticks], ["0", *map(str, ticks)])
            axes.set_ylabel(f"{label},\nlogarithmic beyond ±{_LINEAR_POINTS}")
            axes.autoscale()
    return figure


def _draw_arms(axes: Any, values: dict[Arm, np.ndarray], label: str) -> None:
    means = {arm: mean_of(sample) for arm, sample in values.items()}
    axes.plot([arm.keep_prob for arm in means], [m.value for m in means.values()], color=GREY)
    shapes = iter("^v<>PXphd*" * len(values))
    for arm in reversed(values):
        sample, mean = values[arm], means[arm]
        axes.plot([arm.keep_prob] * len(sample), sample, ".", color="#b0b0b0", zorder=1)
        colour = next((c for role, c in _ROLE_COLOURS.items() if role in arm.roles), COLOURS[0])
        is_plain = arm.roles == (GRID,)
        axes.errorbar(
            arm.keep_prob,
            mean.value,
            mean.half_width if mean.count > 1 else None,
            marker="o" if is_plain else "s" if BASELINE in arm.roles else next(shapes),
            markersize=4 if is_plain else 6,
            linestyle="",
            capsize=2,
            color=GREY if is_plain else colour,
            label=None if is_plain else arm.label,
        )
    axes.set(xlabel="Keep probability (1 - drop rate)", ylabel=label)
    axes.figure.legend(loc="outside upper center", ncols=3)


def _curves(results: Results, arms: dict[Arm, str], field: str, label: str) -> Figure:
    scale = 100 if field == "accuracy" else 1
    with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
        for arm, colour in arms.items():
            lines = [
                line
                for each in results.outcomes
                if each.arm == arm and each.status != "diverged"
                for line in each.history
                if "test_loss" in line
            ]
            steps = sorted({line["step"] for line in lines})
            test, train = (
                [[scale * x[name] for x in lines if x["step"] == step] for step in steps]
                for name in (f"test_{field}", f"train_{field}")
            )
            band(axes, steps, test, color=colour, label=_legend_label(arm))
            axes.plot(steps, [np.mean(sample) for sample in train], ".--", color=colour)
        axes.set(xlabel="Step", ylabel=label)
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def _calibration(results: Results, arms: dict[Arm, str]) -> Figure:
    with panels(1, 1, PANEL_SIZE) as (figure, [[axes]]):
        axes.plot([0, 1], [0, 1], ":", color=GREY)
        for arm, colour in arms.items():
            pooled: dict[int, list[Any]] = defaultdict(list)
            for summary in results.finished(arm).values():
                for each in summary.test_calibration:
                    pooled[min(9, int(10 * each["confidence"]))].append(each)
            confidence, accuracy = (
                [
                    np.average([x[name] for x in bins], weights=[x["count"] for x in bins])
                    for _, bins in sorted(pooled.items())
                    if sum(x["count"] for x in bins) >= _MIN_BIN_COUNT
                ]
                for name in ("confidence", "accuracy")
            )
            axes.plot(confidence, accuracy, "o-", color=colour, label=_legend_label(arm))
        axes.set(xlabel="Confidence", ylabel="Accuracy")
        figure.legend(loc="outside upper center", ncols=2)
    return figure
