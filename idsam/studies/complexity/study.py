"""The study: nets of several widths on training sets of many sizes, with and without dropout."""

import logging
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.storage import read_json, write_json
from idsam.models import MLP
from idsam.runs import records
from idsam.runs.config import flatten, load_config, with_fields
from idsam.studies.complexity.nets import train_nets
from idsam.studies.complexity.pages import SURFACE_EXTENT, write_study_page
from idsam.studies.complexity.problem import Problem, from_source, gaussians
from idsam.training import complexity

log = logging.getLogger(__name__)

_MEASURED_EXAMPLES = 1000
_SURFACE_SIDE = 49
_SHOWN_POINTS = 200


class Cell(NamedTuple):
    kind: str  # "main", "control" or "surface".
    width: int
    size: int
    steps: int


def complexity_study(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict[str, Any]:
    """Run or resume the study. It writes `result.json`, `report.html` and `figures/`.

    `config` has the fields of `load_config("gaussian_mlp")`. Returns what `result.json` holds.
    """
    config, folder = _checked(config), Path(workdir).expanduser()
    is_own = config.data.source is not None
    problem = (
        from_source(config)
        if is_own
        else gaussians(config, config.data.dimensions, config.num_seeds)
    )
    cells = _cells(config, available=problem.orders.shape[1], with_surfaces=not is_own)
    with records.exclusive(folder):
        if (folder / "study.json").exists():
            stored = read_json(folder / "study.json")
            records.check_same_settings(folder, stored["config"], config)
            records.check_same_data(folder, stored["data_fingerprint"], problem.fingerprint)
        elif (folder / "config.json").exists() or (folder / "sweep.json").exists():
            raise InputError(f"{folder} holds a run or a sweep. Choose another --workdir.")
        settings = {"config": config.to_dict(), "data_fingerprint": problem.fingerprint}
        write_json(folder / "study.json", settings)
        found = _run_cells(cells, problem, config, folder)
        result = {
            "config": config.to_dict(),
            "best_accuracy": problem.best_accuracy,
            "test_size": len(problem.test_labels),
            "cells": [each for each in found if each["kind"] != "surface"],
        }
        write_json(folder / "result.json", result)
        write_study_page(folder, result, [each for each in found if each["kind"] == "surface"])
    return result


def _checked(config: ConfigDict) -> ConfigDict:
    if "sizes" not in config:
        raise InputError("That is no config for the study. Start from --config=gaussian_mlp.")
    config = with_fields(load_config("gaussian_mlp"), dict(flatten(config)))
    counts = ("num_seeds", "steps", "batch_size", "data.dimensions", "data.test_size")
    for name in (*counts, "sizes", "widths", "surface_sizes", "learning_rate", "data.separation"):
        values = np.atleast_1d(config[name] or 0)
        is_whole = values.dtype.kind == "i" or name in ("learning_rate", "data.separation")
        if not is_whole or not all(0 < value < math.inf for value in values):
            raise InputError(f"{name} is {config[name]}; it must be above 0, and whole if a count.")
    if not 0 < (config.keep_prob or 0) < 1:
        raise InputError(f"keep_prob is {config.keep_prob}; it must be above 0 and below 1.")
    if not 0 <= config.seed < 2**32:
        raise InputError(f"seed is {config.seed}; it must be from 0 to 2**32 - 1.")
    for name in ("sizes", "widths", "surface_sizes"):
        config[name] = tuple(sorted(set(config[name])))
    return config


def _cells(config: ConfigDict, available: int, with_surfaces: bool) -> list[Cell]:
    sizes = sorted({min(size, available) for size in config.sizes})
    if available < max(config.sizes):
        log.info("There are %d training examples, so the sizes end there", available)
    cells = [Cell("main", width, size, config.steps) for width in config.widths for size in sizes]
    longer = {size: (config.control_epochs or 0) * size // config.batch_size for size in sizes}
    cells += [
        Cell("control", cell.width, cell.size, longer[cell.size])
        for cell in cells
        if longer[cell.size] > config.steps
    ]
    if with_surfaces:
        shown = sorted({min(size, available) for size in config.surface_sizes})
        cells += [Cell("surface", max(config.widths), size, config.steps) for size in shown]
    return cells


def _run_cells(
    cells: list[Cell], problem: Problem, config: ConfigDict, folder: Path
) -> list[dict[str, Any]]:
    paths = {c: folder / "cells" / f"{c.kind},width={c.width},size={c.size}.json" for c in cells}
    done = sum(cell.steps for cell, path in paths.items() if path.exists())
    total = sum(cell.steps for cell in cells)
    with progress(None, "Study", initial=done, total=total, unit="step") as bar:
        for cell in (cell for cell, path in paths.items() if not path.exists()):
            describe: Callable[..., dict[str, Any]] = _measured
            data = problem
            if cell.kind == "surface":
                data, describe = gaussians(config, dimensions=2, num_seeds=1), _surfaces
            model = MLP(data.num_classes, (cell.width, cell.width))
            nets = train_nets(model, data, cell.size, cell.steps, config, bar)
            write_json(paths[cell], cell._asdict() | describe(model, nets, data, cell.size, config))
    return [read_json(path) for path in paths.values()]


def _measured(
    model: MLP, nets: list[list[Any]], problem: Problem, size: int, config: ConfigDict
) -> dict[str, Any]:
    """For each arm, each measure by seed."""
    test = (problem.test_inputs, problem.test_labels)

    def measure(variables: Any, order: np.ndarray) -> dict[str, float]:
        inputs, labels = problem.inputs[order[:size]], problem.labels[order[:size]]
        sample = test[0][:: -(-len(test[0]) // _MEASURED_EXAMPLES)]
        return {
            "train_accuracy": complexity.accuracy(model, variables, inputs, labels),
            "test_accuracy": complexity.accuracy(model, variables, *test),
            "weight_norm": complexity.weight_norm(variables),
            "sharpness": complexity.sharpness(model, variables, inputs[:_MEASURED_EXAMPLES]).value,
            "sensitivity": complexity.sensitivity(model, variables, sample),
            "neuron_loss": complexity.neuron_loss(
                model, variables, *test, keep_prob=config.keep_prob, samples=2
            ),
        }

    arms = {}
    for arm, by_seed in zip(("plain", "dropout"), nets, strict=True):
        rows = list(map(measure, by_seed, problem.orders))
        arms[arm] = {name: [row[name] for row in rows] for name in rows[0]}
    return arms


def _surfaces(
    model: MLP, nets: list[list[Any]], problem: Problem, size: int, config: ConfigDict
) -> dict[str, Any]:
    """The second class's probability over a grid, and some of the training points."""
    line = np.linspace(-SURFACE_EXTENT, SURFACE_EXTENT, _SURFACE_SIDE, dtype=np.float32)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 1, 2)
    rngs = {"dropout": jax.random.key(config.seed)}

    def surface(variables: Any, keep_prob: float | None) -> list[list[float]]:
        # Point by point, one key gives every point the same mask: one damaged net.
        logits: Any = jax.vmap(
            lambda x: model.apply(variables, x, train=False, keep_prob=keep_prob, rngs=rngs)
        )(grid)
        probabilities = np.asarray(jax.nn.softmax(logits)[:, 0, 1], np.float64)
        return probabilities.round(3).reshape(_SURFACE_SIDE, _SURFACE_SIDE).tolist()

    [plain], [dropout] = nets
    shown = slice(min(size, _SHOWN_POINTS))
    return {
        "plain": surface(plain, None),
        "dropout": surface(dropout, None),
        "neuron_loss": surface(plain, config.keep_prob),
        "points": problem.inputs[shown].tolist(),
        "labels": problem.labels[shown].tolist(),
    }
