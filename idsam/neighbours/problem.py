"""A question for the search, and its answer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idsam.neighbours.points import Encoding
from idsam.neighbours.spaces import Space


@dataclass(frozen=True)
class Problem:
    """For each query, find the `k` nearest other points of the database; ties go by index.

    The queries and the database are sorted, distinct points of `space`. Either every query is in
    the database, or none is.
    """

    space: Space
    encoding: Encoding
    queries: np.ndarray
    database: np.ndarray
    k: int

    @property
    def members(self) -> np.ndarray:
        is_member = np.zeros(len(self.space), bool)
        is_member[self.queries] = is_member[self.database] = True
        return np.flatnonzero(is_member)


class Answer(NamedTuple):
    queries: np.ndarray
    squared: np.ndarray  # (queries, k) squared distances, ascending.
    indices: np.ndarray

    def where(self, is_kept: np.ndarray) -> "Answer":
        return Answer(self.queries[is_kept], self.squared[is_kept], self.indices[is_kept])


Solver = Callable[[Problem], Answer]


def joined(problem: Problem, parts: Iterable[Answer]) -> Answer:
    """The whole answer, from answers to some of the queries each."""
    shape = (len(problem.queries), problem.k)
    whole = Answer(problem.queries, np.empty(shape), np.empty(shape, np.int64))
    for part in parts:
        places = np.searchsorted(problem.queries, part.queries)
        whole.squared[places], whole.indices[places] = part.squared, part.indices
    return whole


def nearest_listed(problem: Problem, queries: np.ndarray, listed: np.ndarray) -> Answer:
    """Each query's nearest among the points in its own row of `listed`."""
    asked = np.repeat(queries, listed.shape[1])
    squared = problem.space.squared_distances(asked, listed.ravel()).reshape(listed.shape)
    squared[listed == queries[:, None]] = np.inf
    order = np.lexsort((listed, squared))[:, : problem.k]
    return Answer(queries, *(np.take_along_axis(each, order, 1) for each in (squared, listed)))
