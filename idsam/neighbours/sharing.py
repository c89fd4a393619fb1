"""One search, shared out between the hosts of a run. Each takes some of the queries."""

import dataclasses
import math

import jax
import numpy as np

from idsam.common.hosts import from_every_host
from idsam.neighbours.problem import Answer, Problem, Solver


def solve_on_every_host(problem: Problem, solve: Solver) -> Answer:
    if jax.process_count() == 1:
        return solve(problem)
    size = math.ceil(len(problem.queries) / jax.process_count())
    own = problem.queries[jax.process_index() * size :][:size]
    squared, indices = np.zeros((size, problem.k)), np.zeros((size, problem.k), np.int64)
    if len(own):
        found = solve(dataclasses.replace(problem, queries=own))
        squared[: len(own)], indices[: len(own)] = found.squared, found.indices
    squared, indices = (from_every_host(each).reshape(-1, problem.k) for each in (squared, indices))
    return Answer(problem.queries, squared[: len(problem.queries)], indices[: len(problem.queries)])
