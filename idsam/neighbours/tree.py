"""The search in few features, by a KD-tree."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from idsam.common.threads import even_slices, in_threads, slices
from idsam.neighbours.problem import Answer, Problem
from idsam.neighbours.ranking import ranked, tolerance

_CANDIDATES_AT_ONCE = 2**16


class Tree:
    """A database, ready for any queries."""

    def __init__(self, problem: Problem) -> None:
        points = problem.space.scaled(problem.database)
        self._tree = KDTree(points, balanced_tree=False, compact_nodes=False)

    def __call__(self, problem: Problem) -> Answer:
        answer, queries = Answer.blank(problem), problem.queries
        if problem.is_all_pairs:  # One query then finds what the last one read still in the cache.
            queries = queries[self._tree.indices]

        def search(part: slice) -> None:
            # The query itself may be a candidate, and one more shows the gap after the last.
            for found in self._answers(problem, queries[part], problem.k + 2):
                answer.fill_in(found)

        size = max(1, _CANDIDATES_AT_ONCE // (problem.k + 8))
        in_threads(search, even_slices(len(queries), size), "Searching")
        return answer

    def _answers(self, problem: Problem, queries: np.ndarray, width: int) -> Iterator[Answer]:
        """Asks for more and more candidates, until no tie for the last place can be left out."""
        width = min(width, self._tree.n)
        for part in slices(len(queries), max(1, 4 * _CANDIDATES_AT_ONCE // width)):
            asked = queries[part]
            found = self._tree.query(problem.space.scaled(asked), width)
            distances, places = (each.reshape(len(asked), width) for each in found)
            listed = problem.database[places]
            squared = np.where(listed == asked[:, None], np.inf, distances**2)
            answer, last = ranked(problem, asked, listed, squared), distances[:, -1]
            has_gap = last - tolerance(problem.space, last) > np.sqrt(answer.squared[:, -1])
            is_settled = has_gap | (width == self._tree.n)
            yield answer.where(is_settled)
            yield from self._answers(problem, asked[~is_settled], 2 * width)
