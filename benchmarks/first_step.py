"""The time to the end of a recipe's first step, with an empty cache and then with a full one.

python -m benchmarks.first_step [--recipe=cifar10_pyramidnet] [--batch-size=32]

The pictures are generated. The batch is one group, since more groups only repeat its program.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jax

from benchmarks.accelerator import recipe as on_noise
from benchmarks.harness import measure
from idsam.cli.allocator import keep_freed_memory
from idsam.common.compilation import cached_compilation
from idsam.config.defaults import Overrides
from idsam.config.loading import settings_of
from idsam.runs.preparation import open_job, prepare_run
from idsam.runs.run import starting_state
from idsam.training.step import step_function


def prepare(recipe: str, batch_size: int, folder: Path) -> Callable[[], dict[str, float]]:
    keep_freed_memory()
    os.environ["IDSAM_CACHE_DIR"] = str(folder / "cache")
    config = on_noise(recipe, folder, 1000, 32, {"batch_size": batch_size})

    @cached_compilation()
    def first_step() -> dict[str, float]:
        run = prepare_run(open_job(folder, settings_of(config), Overrides.of(config)))
        start = time.perf_counter()
        state = jax.block_until_ready(starting_state(run, folder))
        drawn = time.perf_counter()
        batch = next(run.pipeline.batches(0, 1))
        jax.block_until_ready(step_function(run.trainer)(state, batch, run.hyper))
        return {"first weights": drawn - start, "step": time.perf_counter() - drawn}

    return first_step


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="cifar10_pyramidnet")
    parser.add_argument("--batch-size", type=int, default=32)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for cache in ("Empty", "Full"):
            cost = measure(prepare, arguments.recipe, arguments.batch_size, Path(scratch))
            parts = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in cost.answer.items())
            print(f"{cache} cache: {cost.seconds:.0f} s ({parts}), peak {cost.peak_gb:.1f} GB")
