"""What an item is given, and how its figures are kept."""

import collections
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

_KERNELS_SHOWN = 12
_CONTAINERS = ("while", "call", "conditional")  # Their time is that of the kernels inside them.


@dataclass(frozen=True)
class Bench:
    item: str
    out: Path
    small: bool
    cifar10: Path | None
    embeddings: Path | None

    @property
    def folder(self) -> Path:
        return self.out / self.item

    @property
    def _title(self) -> dict[str, Any]:
        """Other data or another size makes it another measurement."""
        files = [str(file) for file in (self.cifar10, self.embeddings) if file]
        return {"item": self.item, "small": self.small, "files": files}

    def save(self, **figures: Any) -> None:
        with (self.out / "figures.jsonl").open("a") as file:
            print(json.dumps(self._title | figures), file=file)
        kernels = figures.pop("kernel_seconds", {})
        shown = {name: f"{x:.4g}" if isinstance(x, float) else x for name, x in figures.items()}
        print(f"{self.item}:", *(f"{name}={value}" for name, value in shown.items()), flush=True)
        for name, seconds in kernels.items():
            print(f"  {1000 * seconds:10.2f} ms  {name[:80]}", flush=True)

    def is_done(self) -> bool:
        file = self.out / "figures.jsonl"
        lines = file.read_text().splitlines() if file.exists() else []
        return self._title | {"status": "done"} in map(json.loads, lines)


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def kernel_seconds(job: Callable[[], Any]) -> dict[str, float]:
    """The kernels that take longest in one call, by JAX's profiler."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            job()
        profile = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    seconds: dict[str, float] = collections.defaultdict(float)
    is_cpu = jax.default_backend() == "cpu"
    for line in (line for plane in profile.planes for line in plane.lines):
        is_device = line.name.startswith(("Stream", "XLA Ops"))  # A GPU's, and a TPU's.
        for event in line.events:
            is_kernel = "hlo_op" in dict(event.stats) if is_cpu else is_device
            if is_kernel and event.name.partition(".")[0] not in _CONTAINERS:
                seconds[event.name] += event.duration_ns / 1e9
    return dict(sorted(seconds.items(), key=lambda each: -each[1])[:_KERNELS_SHOWN])
