"""The accelerator checklist, unattended and on generated data.

python -m benchmarks.accelerator [--small] [--only exactness ...]

Each item has a process of its own, so a failure or a full memory stops only that item. `--small`
rehearses the same code on a CPU.
"""

import argparse
import dataclasses
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

import idsam
from benchmarks import search
from idsam.config.defaults import Overrides
from idsam.config.fields import with_fields
from idsam.config.loading import settings_of
from idsam.runs.preparation import open_job, prepare_run
from idsam.runs.run import starting_state
from idsam.training.step import step_function

_SECONDS_PER_ITEM = 240


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def recipe(name: str, folder: Path, count: int, side: int, fields: dict[str, Any]) -> ConfigDict:
    images = noise(count, side, side, 1 if name.startswith("mnist") else 3)
    np.savez(folder / "data.npz", images=images, labels=np.arange(count) % 10)
    common = {"data.source": folder / "data.npz", "dropout.keep_prob": 0.68, "eval.max_examples": 4}
    return with_fields(idsam.load_config(name), common | fields)


def exactness(small: bool, folder: Path) -> None:
    """The search paths against direct subtraction."""
    pixels = noise(300 if small else 3000, 512)
    for x in (pixels, pixels.astype(np.float32) / 7 + 10_000):
        squared = np.array([((x.astype(np.float64) - row) ** 2).sum(axis=1) for row in x[:300]])
        np.fill_diagonal(squared, np.inf)
        indices = np.argsort(squared, axis=1, kind="stable")[:, :20]
        for path in ("device", "pruned", "dense"):
            found = idsam.knn(x, 20, path=path, block_size=len(x) // 3)
            np.testing.assert_array_equal(found[1][:300], indices)
            np.testing.assert_allclose(found[0][:300] ** 2, np.sort(squared)[:, :20], rtol=1e-12)
            print(f"{x.dtype}, {path}: exact")


def search_speed(small: bool, folder: Path) -> None:
    x = noise(1000 if small else 50_000, 3072)
    for tool in ("idsam", "PyTorch"):
        job, start = search.searcher(tool, x), time.perf_counter()
        job()
        print(f"{tool}, {x.shape}: {time.perf_counter() - start:.1f} s")


def search_size(small: bool, folder: Path) -> None:
    x, start = noise(100 if small else 100_000, 150_528), time.perf_counter()
    idsam.knn(x, 20)
    print(f"idsam, {x.shape}: {time.perf_counter() - start:.1f} s")


def step_speed(small: bool, folder: Path) -> None:
    from benchmarks import step

    depth, width, batch_size = (10, 1, 32) if small else (28, 10, 256)
    step.compare(depth, width, batch_size, bfloat16=True, rounds=1 if small else 15)


def input_wait(small: bool, folder: Path) -> None:
    """Steps fed by the real pipeline, beside steps on one batch that is already there."""
    fields: dict[str, Any] = {"precision": "bfloat16"}
    fields |= {"model.depth": 10, "model.width": 1, "batch_size": 8} if small else {}
    config, count = recipe("cifar10_wrn", folder, 5000, 32, fields), 3 if small else 50
    run = prepare_run(open_job(folder, settings_of(config), Overrides.of(config)))
    train_step, batches = step_function(run.trainer), run.pipeline.batches(0, count + 1)
    state, ready = starting_state(run, folder), next(batches)
    state, _ = jax.block_until_ready(train_step(state, ready, run.hyper))
    seconds = []
    for source in (itertools.repeat(ready, count), batches):
        start = time.perf_counter()
        for batch in source:
            state, _ = train_step(state, batch, run.hyper)
        jax.block_until_ready(state)
        seconds.append(time.perf_counter() - start)
    print(f"Share of the time spent waiting for input: {1 - seconds[0] / seconds[1]:.1%}")


@dataclasses.dataclass(frozen=True)
class FullSizeStep:
    name: str
    side: int
    smaller: dict[str, Any]

    def __call__(self, small: bool, folder: Path) -> None:
        fields = {"max_steps": 1} | (self.smaller | {"batch_size": 4} if small else {})
        count = 20 if small else 2 * idsam.load_config(self.name).batch_size
        idsam.train(recipe(self.name, folder, count, self.side, fields), folder / "run")
        peak = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
        print(f"{self.name}: one step, peak", f"{peak / 1e9:.1f} GB" if peak else "not reported")


def resume(small: bool, folder: Path) -> None:
    config = recipe("cifar10_wrn_small", folder, 100, 8 if small else 32, {"max_steps": 4})
    idsam.train(config, folder / "straight")
    idsam.train(with_fields(config, {"max_steps": 2}), folder / "resumed")
    idsam.train(config, folder / "resumed")
    ends = (idsam.load_model(folder / name).variables for name in ("straight", "resumed"))
    jax.tree.map(np.testing.assert_array_equal, *ends)
    print("Resuming is bit-exact")


ITEMS: dict[str, Any] = {
    **{item.__name__: item for item in (exactness, search_speed, search_size, step_speed)},
    "input_wait": input_wait,
    "pyramidnet": FullSizeStep("cifar10_pyramidnet", 32, {"model.depth": 11}),
    "resnet": FullSizeStep("imagenet_resnet152", 32, {"model.depth": 50}),
    "ensnet": FullSizeStep("mnist_ensnet", 28, {"model.scale": 0.02}),
    "resume": resume,
}


def run_apart(name: str, small: bool) -> bool:
    print(f"== {name}", flush=True)
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # PyTorch needs room too.
    if name == "resume":
        flags = environment.get("XLA_FLAGS", "")
        environment["XLA_FLAGS"] = f"{flags} --xla_gpu_deterministic_ops=true".strip()
    command = [
        sys.executable,
        "-m",
        "benchmarks.accelerator",
        f"--here={name}",
        *["--small"] * small,
    ]
    try:
        return subprocess.run(command, env=environment, timeout=_SECONDS_PER_ITEM).returncode == 0
    except subprocess.TimeoutExpired:
        print(f"No result within {_SECONDS_PER_ITEM} s")
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--only", nargs="+", choices=list(ITEMS), default=list(ITEMS))
    parser.add_argument("--here", choices=list(ITEMS), help="run one item in this process")
    arguments = parser.parse_args()
    if arguments.here:
        with tempfile.TemporaryDirectory() as scratch:
            ITEMS[arguments.here](arguments.small, Path(scratch))
    elif failed := [name for name in arguments.only if not run_apart(name, arguments.small)]:
        sys.exit(f"Failed: {', '.join(failed)}")
