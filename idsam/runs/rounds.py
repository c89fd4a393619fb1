"""Which runs train at the same time.

A round is as many runs as fit in memory. Those of a round that can share a program are a cohort.
"""

import functools
import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from idsam.common.sizes import memory_budget_bytes
from idsam.runs.preparation import Job, PreparedRun, prepare_runs
from idsam.runs.run import Ending, explaining_memory, finish_together, intervals
from idsam.training.interruption import monitoring
from idsam.training.side_by_side import (
    MAX_RUNS,
    cohorts_of,
    goes_with_others,
    map_cohorts,
    step_bytes,
)

log = logging.getLogger(__name__)

_DATA_COPIES = 2  # Of the training split on the device: its own, and in its cohort's.


def finish_in_rounds(jobs: Iterable[Job]) -> Iterator[dict[Path, Ending]]:
    """Each round's endings, by directory. No job is asked for before its round."""
    runs: list[PreparedRun] = []
    with explaining_memory():
        for run in prepare_runs(jobs):
            runs.append(run)
            if len(runs) >= min(map(round_size, runs)):
                yield _finish_round(runs)
                runs = []
        if runs:
            yield _finish_round(runs)


def round_size(run: PreparedRun) -> int:
    """How many runs such as this fit in a quarter of the memory."""
    if not goes_with_others(run.trainer, run.pipeline):
        return 1
    on_device = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
    budget = min(memory_budget_bytes(None), on_device / 4)
    return min(max(1, int(budget // held_bytes(run))), MAX_RUNS)


def held_bytes(run: PreparedRun) -> int:
    """A run may have prepared the whole of its source, even if it trains on a part."""
    splits = run.data.splits.values()
    sources = {id(split.source): split.source for split in splits}.values()
    prepared = sum(source.nbytes for source in sources if isinstance(source, np.ndarray))
    on_the_way = _DATA_COPIES * run.data.train.num_bytes
    return prepared + on_the_way + step_bytes(run.trainer, run.data.example_shape)


def program_of(run: PreparedRun) -> Hashable:
    """Runs for which this is equal differ only in traced values, and pause at the same steps."""
    traced, examples = (run.hyper, run.record.resolved.rule_memory), run.pipeline.examples.source
    layout = jax.tree.structure(traced), *(each.shape for each in jax.tree.leaves(run.hyper))
    hold_out = run.pipeline.hold_out and run.pipeline.hold_out.steps
    steps = run.start, run.stop, intervals(run), hold_out
    return run.trainer, layout, examples.shape[1:], examples.dtype, run.pipeline.is_resident, steps


def _finish_round(runs: Sequence[PreparedRun]) -> dict[Path, Ending]:
    alike = defaultdict(list)
    for run in runs:
        alike[program_of(run)].append(run)
    cohorts = []
    for same in alike.values():
        cohorts += cohorts_of(same, same[0].trainer, same[0].pipeline)
    if len(runs) > 1:
        most = max(map(len, cohorts))
        log.info("\nThese %d runs go side by side, up to %d in a program", len(runs), most)
    done, total = sum(run.start for run in runs), sum(run.stop for run in runs)
    with monitoring(done, total, shows_means=len(runs) == 1) as monitor:
        finish = functools.partial(finish_together, monitor=monitor)
        by_cohort = map_cohorts(finish, cohorts, monitor.stop_request)
    return {
        run.folder: ending
        for cohort, endings in zip(cohorts, by_cohort, strict=True)
        for run, ending in zip(cohort, endings, strict=True)
    }
