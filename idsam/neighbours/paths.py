"""The choice of a way to search. It changes the time, never the answer."""

import functools
import logging
from dataclasses import dataclass
from typing import Any

import jax

from idsam.common.compilation import cached_compilation
from idsam.common.errors import InputError, check_choice
from idsam.common.sizes import format_bytes
from idsam.neighbours import tree
from idsam.neighbours.copies import solve_without_surplus
from idsam.neighbours.cpu.solver import solve_by_tiles
from idsam.neighbours.device.search import solve_on_devices
from idsam.neighbours.islands import solve_by_island
from idsam.neighbours.problem import Answer, Problem, Solver
from idsam.neighbours.sharing import solve_on_every_host

log = logging.getLogger(__name__)

PATHS = ("auto", "pruned", "dense", "tree", "device")


@dataclass(frozen=True)
class Effort:
    """How a search may spend memory and time."""

    budget: int
    path: str = "auto"
    block_size: int | None = None
    is_shared: bool = False  # Every host asks this same question, so they can split the work.

    def __post_init__(self) -> None:
        check_choice("path", self.path, PATHS)
        if self.block_size is not None and self.block_size < 1:
            raise InputError(f"block_size is {self.block_size}; it must be at least 1.")


def solve(problem: Problem, effort: Effort) -> Answer:
    if effort.is_shared and jax.process_count() > 1:
        return solve_on_every_host(problem, functools.partial(_solve_here, effort=effort))
    return _solve_here(problem, effort)


def _solve_here(problem: Problem, effort: Effort) -> Answer:
    if _suits_a_tree(problem, effort):
        log.debug("Tree search")
        return solve_without_surplus(problem, tree.solve_by_tree)
    limits: dict[str, Any] = {"budget": effort.budget, "block_size": effort.block_size}
    solver: Solver = functools.partial(solve_by_tiles, path=effort.path, **limits)
    if effort.path == "device" or (effort.path == "auto" and jax.default_backend() != "cpu"):
        solver = functools.partial(solve_on_devices, by_tiles=solver, **limits)
    with cached_compilation():
        return solve_without_surplus(problem, functools.partial(solve_by_island, solve=solver))


def _suits_a_tree(problem: Problem, effort: Effort) -> bool:
    needed = tree.bytes_needed(problem)
    if effort.path == "tree" and needed > effort.budget:
        raise InputError(
            f"A tree of these points needs {format_bytes(needed)}, and the memory budget is "
            f'{format_bytes(effort.budget)}. Raise the budget, or leave path at "auto".'
        )
    is_free_to_choose = effort.path == "auto" and effort.block_size is None
    is_best = is_free_to_choose and tree.is_quicker(problem) and needed <= effort.budget
    return effort.path == "tree" or is_best
