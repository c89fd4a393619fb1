"""The search by the fused kernel: every pair of shards meets, and each query's answer is proved.

A pair is dropped only when a bound that covers all rounding puts it beyond both points' last
candidate so far. So the frame, the tiles and the threads change the time, never the answer.
"""

import dataclasses
import functools
import logging

import numpy as np

from idsam.common.progress import progress
from idsam.common.threads import in_threads, slices
from idsam.neighbours.cpu.frame import CodeFrame
from idsam.neighbours.cpu.kernel import EMPTY
from idsam.neighbours.cpu.measuring import ROUGH_DIRECTIONS, measure_listed, rough_share
from idsam.neighbours.cpu.meeting import Heaps, meet
from idsam.neighbours.cpu.shards import CodedShard, Shards
from idsam.neighbours.problem import Answer, Problem, SearchOptions
from idsam.neighbours.products import solve_by_products
from idsam.neighbours.ranking import ranked, tolerance
from idsam.neighbours.spaces import Space, Stored

log = logging.getLogger(__name__)

_CANDIDATES_AT_ONCE, _VALUES_AT_ONCE = 2**15, 2**23


class Screened:
    """A database, ready for any queries."""

    def __init__(self, problem: Problem, frame: CodeFrame, options: SearchOptions) -> None:
        self._scale, self._options = frame.scale, options
        self._database = Shards(problem, frame, options)
        kind = "Pruned" if frame.is_sketched else "Dense"
        log.debug(
            "%s search of width %d, in %d shards", kind, frame.width, len(self._database.parts)
        )

    def __call__(self, problem: Problem) -> Answer:
        space, database, is_mutual = problem.space, self._database, problem.is_all_pairs
        parts = database.parts if is_mutual else database.cut(space, problem.queries)
        # Spare candidates show that no close call has been left out.
        width, last_index = problem.k + 2 + problem.k // 32, int(problem.database[-1])
        heaps = [Heaps.empty(len(part), width, last_index) for part in parts]
        partners = [range(at if is_mutual else 0, len(database.parts)) for at in range(len(parts))]
        answer, unproved, total = Answer.blank(problem), [], sum(map(len, partners))
        with progress(None, "Searching", total=total, unit="shard", disable=total == 1) as bar:
            for at, part in enumerate(parts):
                asking = (
                    database.shard(space, at) if is_mutual else database.of_queries(space, part)
                )
                for number in partners[at]:
                    other = asking if is_mutual and number == at else database.shard(space, number)
                    meet(
                        asking, heaps[at], other, heaps[number] if is_mutual else None, self._scale
                    )
                    bar.update()
                unproved += self._settle(problem, asking, heaps[at], answer)
        if len(rest := np.sort(np.concatenate(unproved))):
            log.debug("%d queries have too many close calls for the kernel", len(rest))
            left_over = dataclasses.replace(problem, queries=rest)
            answer.fill_in(solve_by_products(left_over, self._options))
        return answer

    def _settle(
        self, problem: Problem, asking: CodedShard, heaps: Heaps, answer: Answer
    ) -> list[np.ndarray]:
        """Puts the candidates in order, and answers. Returns the queries that are not proved."""
        space, (count, width), unproved = problem.space, heaps.keys.shape, []
        size = min(_CANDIDATES_AT_ONCE, _VALUES_AT_ONCE // space.shape[1]) // width
        blocks, farthest = slices(count, max(1, size)), heaps.farthest
        squared = heaps.squared(np.s_[:])
        is_exact = space.dtype == np.uint8 and _are_keys_exact(space, heaps, farthest).all()
        for number in range(0 if is_exact else len(self._database.parts)):
            ids, stored = self._database.rows(space, number)
            places = np.full(len(space), -1)
            places[ids] = np.arange(len(ids))
            measure = functools.partial(_measure, asking.stored, heaps, stored, places, squared)
            in_threads(measure, blocks, "Measuring")

        def rank(rows: slice) -> None:
            found = ranked(problem, asking.ids[rows], heaps.indices(rows), squared[rows])
            answer.fill_in(found)
            is_proved = _is_beyond(space, farthest[rows], found.squared[:, -1])
            if not is_proved.all():
                is_proved |= _are_keys_exact(space, heaps, farthest[rows])
            unproved.append(found.queries[~is_proved])

        in_threads(rank, blocks, "Ranking")
        return unproved


def _measure(
    asking: Stored,
    heaps: Heaps,
    answering: Stored,
    places: np.ndarray,
    squared: np.ndarray,
    rows: slice,
) -> None:
    """In float64, those candidates that have a place in `answering`."""
    listed = np.where(heaps.keys[rows] == EMPTY, -1, places[heaps.indices(rows)])
    measure_listed(asking.at(rows), answering, listed, squared[rows])


def _is_beyond(space: Space, farthest: np.ndarray, kth: np.ndarray) -> np.ndarray:
    """Whether all that was left out, being roughly as far as the last candidate, lies beyond."""
    floor = np.sqrt(farthest) * (1 - rough_share(space.shape[1]))
    floor -= ROUGH_DIRECTIONS if space.is_scaled else 0
    return np.sqrt(kth) + tolerance(space, np.sqrt(kth)) < floor


def _are_keys_exact(space: Space, heaps: Heaps, farthest: np.ndarray) -> np.ndarray:
    """Small whole numbers were never rounded, so the keys have put their ties in order."""
    exact_sums = np.inf if space.dtype == np.uint8 else 2**24
    return space.is_whole & (farthest < min(exact_sums, 2**53 // (heaps.index_mask + 1)))
