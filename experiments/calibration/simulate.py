"""What the networks see of simulated data, and the facts about it, in batches kept on disk."""

import itertools
import math
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from experiments.calibration.families import FAMILIES, Drawn
from experiments.calibration.noise import total_variance
from idsam.common.progress import progress
from idsam.common.storage import replacing
from idsam.dimension.calibration.scales import (
    NUM_SCALES,
    Ruler,
    Thinning,
    representatives,
    sample_of_whole,
    thinnings,
)
from idsam.dimension.calibration.summary import NUM_NEIGHBOURS
from idsam.dimension.calibration.views import Views, views_of

BATCH_SIZE = 100
_NUM_QUERIES, _NUM_CENTRES = 56, 48

Arrays = dict[str, np.ndarray]


class Facts(NamedTuple):
    """About one simulation. `labels.py` turns them into what the networks should answer."""

    dimension: Any  # Of the shape; NaN if it has none.
    num_wide_axes: Any  # NaN if none is far wider than the rest.
    thin_share: Any  # Of the shape's variance, in its other axes.
    num_directions: Any = 0  # That the shape and the noise fill together; zero without noise.
    noise_dimension: Any = 0  # The participation ratio of the noise's variances.
    noise_share: Any = 0  # Of all the variance.
    shape_shares: Any = (1,) * NUM_SCALES  # Of a neighbourhood's variance, at each scale.
    inner_dimension: Any = math.nan  # Of small shapes that are strung along this one.
    is_outer_seen: Any = True
    own_shares: Any = (0,) * NUM_SCALES  # Of the neighbours, on the centre's own small shape.
    own_share_of_nearest: Any = 0  # The same, of the nearest two at the finest scale.


def simulation(rng: Generator, family: str) -> tuple[Views, Facts] | None:
    """It looks at the data as the library does, but from fewer centres."""
    drawn = FAMILIES[family](rng)
    points = drawn.shape.points if drawn.noise is None else drawn.shape.points + drawn.noise
    if len(points) <= NUM_NEIGHBOURS:
        return None
    queries = rng.permutation(len(points))[:_NUM_QUERIES]
    ruler = Ruler(points, queries)
    distances = ruler.pairwise_distances(queries, np.arange(len(points)))
    distances[distances == 0] = np.inf
    if np.isinf(distances).sum() > len(queries):  # The library would have dropped exact copies.
        return None
    chosen = representatives(np.sort(distances, axis=1)[:, :NUM_NEIGHBOURS], _NUM_CENTRES)
    centres, distances = queries[chosen], distances[chosen]
    scales = thinnings(ruler, distances)
    views = views_of(points, centres, scales, sample_of_whole(distances, scales))
    return views, _facts(drawn, points, centres, scales)


def _facts(drawn: Drawn, points: np.ndarray, centres: np.ndarray, scales: list[Thinning]) -> Facts:
    shape, noise, nesting = drawn.shape, drawn.noise, drawn.nesting
    facts = Facts(shape.dimension, *(shape.wide_axes or (math.nan, 0)))
    members = np.array([scale.neighbours[:, :NUM_NEIGHBOURS] for scale in scales])
    if noise is not None:
        variances, some = noise[:: 1 + len(noise) // 256].var(axis=0), members[:, ::8]
        clean, noisy = (each[some].var(axis=2).sum(axis=(1, 2)) for each in (shape.points, points))
        facts = facts._replace(
            num_directions=drawn.num_directions,
            noise_dimension=min(variances.sum() ** 2 / np.sum(variances**2), drawn.num_directions),
            noise_share=variances.sum() / total_variance(points),
            shape_shares=clean / noisy,
        )
    if nesting is not None:
        is_own = np.abs(nesting.places[members] - nesting.places[centres, None]) <= nesting.reach
        facts = facts._replace(
            inner_dimension=nesting.dimension,
            is_outer_seen=nesting.is_outer_seen,
            own_shares=is_own.mean(axis=(1, 2)),
            own_share_of_nearest=is_own[0, :, :2].mean(),
        )
    return facts


def simulations(family: str, batch: int) -> Iterator[Arrays]:
    rng = np.random.default_rng([zlib.crc32(family.encode()), batch])
    while True:
        if found := simulation(rng, family):
            views, facts = found
            arrays = views._asdict() | views.statistics | facts._asdict()
            del arrays["statistics"]
            yield {name: np.asarray(each, np.float32) for name, each in arrays.items()}


def simulate(folder: Path, batches: Mapping[str, range]) -> tuple[Views, Facts, np.ndarray]:
    """Those batches of each family, joined, and each simulation's family."""
    folder.mkdir(parents=True, exist_ok=True)
    wanted = [(family, batch) for family, numbers in batches.items() for batch in numbers]
    found = [_batch(folder, *each) for each in progress(wanted, "Simulating", unit="batch")]
    joined = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
    families = np.repeat([family for family, _ in wanted], BATCH_SIZE)
    return *unpacked(joined), families


def unpacked(arrays: Arrays) -> tuple[Views, Facts]:
    fields: dict[str, Any] = {name: arrays[name] for name in Views._fields if name in arrays}
    named = {name: arrays[name] for name in arrays if name not in Views._fields + Facts._fields}
    return Views(**fields, statistics=named), Facts(*(arrays[name] for name in Facts._fields))


def _batch(folder: Path, family: str, batch: int) -> Arrays:
    """A stored batch is used only if today's code gives the same first simulation."""
    path, stream = folder / f"{family}-{batch}.npz", simulations(family, batch)
    first = next(stream)
    if path.exists():
        with np.load(path) as file:
            stored = dict(file)
        if list(stored) == list(first) and all(
            np.array_equal(stored[name][0], first[name], equal_nan=True) for name in first
        ):
            return stored
    found = [first, *itertools.islice(stream, BATCH_SIZE - 1)]
    arrays: dict[str, Any] = {name: np.array([each[name] for each in found]) for name in first}
    with replacing(path) as file:
        np.savez(file, **arrays)
    return arrays
