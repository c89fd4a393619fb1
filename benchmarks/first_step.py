"""The time from `idsam train` to the end of a recipe's first step, with nothing compiled yet.

python -m benchmarks.first_step [--checkouts . EARLIER] [--config.batch_size=32 ...]

The pictures are generated. The batch is one group, since more groups only repeat its program. The
processor time stays comparable where the cores are shared.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil


class Wait(NamedTuple):
    seconds: float
    processor_seconds: float
    peak_gb: float


def first_step(checkout: Path, recipe: str, flags: list[str], folder: Path) -> Wait:
    """Watches for the first line of metrics, so that any release can be timed."""
    images = np.random.default_rng(0).integers(0, 256, (1000, 32, 32, 3), np.uint8)
    np.savez(folder / "data.npz", images=images, labels=np.arange(1000) % 10)
    fields = f"data.source={folder}/data.npz dropout.keep_prob=0.68 batch_size=32 log_every_steps=1"
    command = [sys.executable, "-m", "idsam.main", f"--config=configs/{recipe}.py"]
    command += [f"--workdir={folder}/run", *(f"--config.{each}" for each in fields.split()), *flags]
    environment = os.environ | {"IDSAM_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": "."}
    environment.pop("JAX_COMPILATION_CACHE_DIR", None)
    metrics, start, peak = folder / "run/metrics.jsonl", time.perf_counter(), 0
    run = psutil.Popen(command, cwd=checkout, env=environment, stderr=subprocess.DEVNULL)
    try:
        while not (metrics.exists() and metrics.stat().st_size):
            if run.poll() is not None:
                raise RuntimeError(f"This ended before its first step: {' '.join(command)}")
            peak = max(peak, run.memory_info().rss)
            time.sleep(0.1)
        return Wait(time.perf_counter() - start, sum(run.cpu_times()[:2]), peak / 1e9)
    finally:
        if run.poll() is None:
            run.kill()
            run.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default="cifar10_pyramidnet")
    parser.add_argument("--checkouts", type=Path, nargs="+", default=[Path(__file__).parents[1]])
    arguments, flags = parser.parse_known_args()
    for checkout in arguments.checkouts:
        with tempfile.TemporaryDirectory() as scratch:
            wait = first_step(checkout, arguments.recipe, flags, Path(scratch))
        print("{}: {:.0f} s, {:.0f} s of processor time, peak {:.1f} GB".format(checkout, *wait))
