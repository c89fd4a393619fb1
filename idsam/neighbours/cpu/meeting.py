"""Two shards meet: the kernel takes every pair of their tiles, on all cores."""

import contextlib
import logging
import threading
from typing import NamedTuple

import numpy as np

from idsam.common.threads import in_threads, slices
from idsam.neighbours.cpu import kernel, tiles
from idsam.neighbours.cpu.codes import PANEL, SLACK, aligned_zeros
from idsam.neighbours.cpu.instructions import ERROR, STRIP
from idsam.neighbours.cpu.kernel import Scratch, Side
from idsam.neighbours.cpu.shards import BOUND_PRODUCTS, TASK_PRODUCTS, CodedShard

log = logging.getLogger(__name__)

Task = tuple[int, list[int]]  # A tile of one shard, and some tiles of the other.


class Heaps(NamedTuple):
    """The candidates of one shard's points, as the kernel's keys. The farthest comes first."""

    keys: np.ndarray
    index_mask: int

    @classmethod
    def empty(cls, count: int, candidates: int, last_index: int) -> "Heaps":
        return cls(np.full((count, candidates), kernel.EMPTY), 2 ** last_index.bit_length() - 1)

    def squared(self, chosen: tuple[slice, int] | slice) -> np.ndarray:
        return (self.keys[chosen] & ~self.index_mask).view(np.float64)

    def indices(self, chosen: slice) -> np.ndarray:
        return self.keys[chosen] & self.index_mask

    @property
    def farthest(self) -> np.ndarray:
        return self.squared(np.s_[:, 0])


def meet(a: CodedShard, of_a: Heaps, b: CodedShard, of_b: Heaps | None, scale: float) -> None:
    """Offers the points of `b` to those of `a`, and back if `b` has heaps. They may be the same."""
    left = _side(a, of_a, scale)
    right = left if a is b else _side(b, of_b, scale)
    locks_a = [threading.Lock() for _ in a.coded.centres]
    locks_b = locks_a if a is b else [threading.Lock() for _ in b.coded.centres]
    panels_a, panels_b, measured = _panels(a), _panels(b), []

    def meet_tiles(task: Task) -> None:
        one, others = task
        is_own = a is b and others == [one]
        pairs = np.array([(*panels_a[one], *panels_b[other], is_own) for other in others])
        scratch = Scratch(aligned_zeros(left.codes.words.shape[1:]), np.zeros(STRIP, np.uint32))
        is_written = of_b is not None and not is_own
        with locks_a[one], locks_b[others[0]] if is_written else contextlib.nullcontext():
            measured.append(kernel.meet(left, right, pairs, of_a.index_mask, scale, scratch))

    in_threads(meet_tiles, _tasks(a, b, of_b is not None), "Searching")
    log.debug("Measured %d pairs", sum(measured))


def _tasks(a: CodedShard, b: CodedShard, is_mutual: bool) -> list[Task]:
    ranking = tiles.nearest_first(a.coded.centres, b.coded.centres)
    if is_mutual:
        return [(one, [other]) for one, other in tiles.turns(ranking, a is b)]
    pairs = min(len(a.ids), a.coded.tile_rows) * b.coded.tile_rows
    products = pairs * (a.coded.codes.words[0].nbytes // PANEL + BOUND_PRODUCTS)
    runs = slices(ranking.shape[1], max(1, TASK_PRODUCTS // products))
    return [(one, row[run].tolist()) for run in runs for one, row in enumerate(ranking)]


def _panels(shard: CodedShard) -> list[tuple[int, int]]:
    """Where each tile starts and stops."""
    spans = slices(len(shard.coded.codes.words), shard.coded.tile_rows // PANEL)
    return [(span.start, span.stop) for span in spans]


def _side(shard: CodedShard, heaps: Heaps | None, scale: float) -> Side:
    codes = shard.coded.codes
    reaches = np.zeros((len(codes.words), PANEL), np.float32)
    if heaps is None:
        return Side(codes, shard.stored, shard.ids, np.empty((0, 0), np.int64), reaches)
    errors = codes.measures[:, ERROR].ravel()[: len(shard.ids)]
    with np.errstate(over="ignore"):
        reaches.ravel()[: len(errors)] = (np.sqrt(heaps.farthest) * scale + errors) * (1 + SLACK)
    return Side(codes, shard.stored, shard.ids, heaps.keys, reaches)
