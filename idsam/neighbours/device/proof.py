"""From candidates to answers. A query is proved if its k-th distance is below the last bound."""

import functools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from idsam.common.progress import progress
from idsam.neighbours.device.points import Points
from idsam.neighbours.device.ring import Candidates
from idsam.neighbours.device.screen import Screen
from idsam.neighbours.problem import Answer

_QUERIES_AT_ONCE = 1024
_TINY = 2.0**-60  # A device may flush subnormal numbers, which shows in no longer distance.


def settle(
    points: Points, screen: Screen, k: int, queries: np.ndarray, found: Candidates
) -> list[Answer]:
    """The answers that are proved. `queries` has a negative number for padding."""
    settled, is_open = [], queries >= 0
    if screen.has_float64 and found.squared is not None:
        settled.append(settle_on_device(points, screen, k, queries, found))
        is_open &= ~np.isin(points.members[queries], settled[0].queries)

    def on_host(part: np.ndarray) -> Answer:
        listed = jax.tree.map(lambda each: np.asarray(each).reshape(len(queries), -1)[part], found)
        return settle_on_host(points, screen, k, queries[part], listed)

    rest = np.flatnonzero(is_open)
    parts = [rest[at : at + _QUERIES_AT_ONCE] for at in range(0, len(rest), _QUERIES_AT_ONCE)]
    with ThreadPoolExecutor() as pool:
        return [*settled, *progress(pool.map(on_host, parts), "Measuring", total=len(parts))]


def settle_on_device(
    points: Points, screen: Screen, k: int, queries: np.ndarray, found: Candidates
) -> Answer:
    """The proved queries that have no close call."""
    slack, floor = (points.num_features + 16) * 2.0**-51, 2 * points.space.rounding_error + _TINY
    squared, ids, is_clear = map(np.asarray, ranked(k, found, screen.unit**2, slack, floor))
    clear = np.flatnonzero(is_clear.ravel() & (queries >= 0))
    queries, squared, ids = queries[clear], squared.reshape(-1, k)[clear], ids.reshape(-1, k)[clear]
    copies = np.flatnonzero(squared[:, 0] <= floor**2)
    squared[copies, 0] = points.squared_distances(queries[copies], ids[copies, 0])
    return Answer(points.members[queries], squared, points.members[ids])


@functools.partial(jax.jit, static_argnums=0)
def ranked(k: int, found: Candidates, unit: float, slack: float, floor: float) -> Any:
    """The best `k`, and whether they are proved and no order of summation could swap any two."""
    is_whole = found.squared.dtype == jnp.int32
    squared = _whole_distances(found) if is_whole else found.squared
    squared = jnp.where(jnp.isfinite(found.bounds), squared, jnp.inf)
    squared, ids = lax.sort((squared, found.ids), num_keys=2)
    if is_whole:  # A tie-break is below 1.
        is_clear = squared[..., k - 1] + 1 <= found.bounds[..., -1]
    else:
        lengths = jnp.sqrt(squared[..., : k + 1])
        is_clear = (lengths[..., :-1] < lengths[..., 1:] * (1 - slack) - floor).all(axis=-1)
        is_clear &= squared[..., k - 1] * unit < found.bounds[..., -1]
    return squared[..., :k], ids[..., :k], is_clear


def settle_on_host(
    points: Points, screen: Screen, k: int, queries: np.ndarray, found: Candidates
) -> Answer:
    """The proved queries, by the same arithmetic as on every other path."""
    if points.encoding.is_exact:
        squared = _whole_distances(found)
    else:
        squared = np.full(found.ids.shape, np.inf)
        rows, columns = np.isfinite(found.bounds).nonzero()
        squared[rows, columns] = points.squared_distances(queries[rows], found.ids[rows, columns])
    order = np.lexsort((found.ids, squared))[:, :k]
    squared, ids = (np.take_along_axis(each, order, axis=1) for each in (squared, found.ids))
    limits = squared[:, -1] * screen.unit**2 + points.tie_breaks(ids[:, -1])
    answer = Answer(points.members[queries], squared, points.members[ids])
    return answer.where(limits < found.bounds[:, -1])


def _whole_distances(found: Candidates) -> Any:
    """Undoes the int32 wraparound, using the bound, which is off by far less than 2**31."""
    turns = (found.bounds.astype(np.float64) - found.squared) / 2.0**32
    return found.squared + turns.round() * 2.0**32
