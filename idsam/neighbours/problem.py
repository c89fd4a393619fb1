"""A question for the search, and its answer."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idsam.common.errors import InputError, check_choice
from idsam.neighbours.spaces import Space

PATHS = ("auto", "products", "pruned", "dense", "tree", "device")


@dataclass(frozen=True)
class SearchOptions:
    """How a search may spend memory and time."""

    budget: int
    path: str = "auto"
    block_size: int | None = None
    is_shared: bool = False  # Every host asks this same question, so they can split the work.

    def __post_init__(self) -> None:
        check_choice("path", self.path, PATHS)
        if self.block_size is not None and self.block_size < 1:
            raise InputError(f"block_size is {self.block_size}; it must be at least 1.")


@dataclass(frozen=True)
class Problem:
    """For each query, find the `k` nearest other points of the database; ties go by index.

    The queries and the database are sorted, distinct points of `space`. Either every query is in
    the database, or none is.
    """

    space: Space
    queries: np.ndarray
    database: np.ndarray
    k: int

    @property
    def members(self) -> np.ndarray:
        is_member = np.zeros(len(self.space), bool)
        is_member[self.queries] = is_member[self.database] = True
        return np.flatnonzero(is_member)

    @functools.cached_property
    def is_all_pairs(self) -> bool:
        return np.array_equal(self.queries, self.database)

    @property
    def held_bytes(self) -> int:
        return held_bytes(len(self.space), len(self.queries), self.k)


def held_bytes(num_points: int, num_queries: int, k: int) -> int:
    """What any search holds throughout: a few numbers a point, the candidates and the answer."""
    return 64 * num_points + 32 * num_queries * k


class Answer(NamedTuple):
    queries: np.ndarray
    squared: np.ndarray  # (queries, k) squared distances, ascending.
    indices: np.ndarray

    @classmethod
    def blank(cls, problem: Problem) -> "Answer":
        shape = (len(problem.queries), problem.k)
        return cls(problem.queries, np.empty(shape), np.empty(shape, np.int64))

    def where(self, is_kept: np.ndarray) -> "Answer":
        return Answer(self.queries[is_kept], self.squared[is_kept], self.indices[is_kept])

    def fill_in(self, part: "Answer") -> None:
        places = np.searchsorted(self.queries, part.queries)
        self.squared[places], self.indices[places] = part.squared, part.indices


Solver = Callable[[Problem], Answer]


def joined(problem: Problem, parts: Iterable[Answer]) -> Answer:
    """The whole answer, from answers to some of the queries each."""
    whole = Answer.blank(problem)
    for part in parts:
        whole.fill_in(part)
    return whole
