"""Summaries of random shapes, in numbered batches that are kept on disk."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.calibration.shapes import random_shape
from idsam.common.progress import progress
from idsam.common.storage import replacing
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS, Summary, summarise

BATCH_SIZE = 250
_NUM_ANCHORS = 256


class Simulations(NamedTuple):
    statistics: np.ndarray
    by_angles: np.ndarray
    dimensions: np.ndarray


def summary_of(points: np.ndarray) -> Summary:
    """From the first rows' neighbours, by brute force, which needs no compiling for each shape."""
    points = points - np.median(points[:_NUM_ANCHORS], axis=0)
    anchors = points[:_NUM_ANCHORS]
    # The squared distance, less a term that is the same for all of an anchor's candidates.
    scores = -2 * anchors @ points.T
    scores += np.einsum("nd,nd->n", points, points)
    np.fill_diagonal(scores, np.inf)
    nearest = np.argpartition(scores, NUM_NEIGHBOURS - 1, axis=1)[:, :NUM_NEIGHBOURS]
    offsets = points[nearest] - anchors[:, None]
    distances = np.sqrt(np.einsum("nkd,nkd->nk", offsets, offsets))
    offsets = offsets[np.arange(len(anchors))[:, None], np.argsort(distances, axis=1)]
    return summarise(np.sort(distances, axis=1), offsets @ offsets.swapaxes(1, 2), len(points))


def simulate_batch(seed: int) -> Simulations:
    rng = np.random.default_rng(seed)
    rows: list[tuple[np.ndarray, float, float]] = []
    while len(rows) < BATCH_SIZE:
        points, dimension = random_shape(rng)
        if len(points) > NUM_NEIGHBOURS:
            summary = summary_of(points)
            rows.append((summary.statistics, summary.by_angles, dimension))
    return Simulations(*map(np.array, zip(*rows, strict=True)))


def simulate(folder: Path, seeds: range) -> Simulations:
    """One batch for each seed. Those already in `folder` are not simulated again."""
    batches = []
    for seed in progress(seeds, "Simulating", unit="batch"):
        path = folder / f"{seed}.npz"
        if not path.exists():
            batch = simulate_batch(seed)
            with replacing(path) as file:
                np.savez(file, **batch._asdict())
        with np.load(path) as stored:
            batches.append(Simulations(**stored))
    return Simulations(*map(np.concatenate, zip(*batches, strict=True)))
