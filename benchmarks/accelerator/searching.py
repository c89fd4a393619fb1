"""The checklist's searches."""

import functools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.spatial.distance import cdist

import idsam
from benchmarks.accelerator.figures import Bench, kernel_seconds, noise
from benchmarks.harness import measure
from idsam.neighbours.device import screen, shards
from idsam.neighbours.device.points import Points, choose_encoding
from idsam.neighbours.device.ring import AXIS
from idsam.neighbours.device.search import enable_x64
from idsam.neighbours.selection import Selection
from idsam.neighbours.spaces import Space

K = 20
_CHECKED = 50  # Queries of a large set that are compared with direct subtraction.


def oracle(x: np.ndarray, count: int, metric: str = "sqeuclidean") -> np.ndarray:
    """The neighbours of the first rows."""
    parts = np.array_split(x, 1 + x.size // 2**24)
    distances = np.hstack([cdist(x[:count], part, metric) for part in parts])
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :K]


def exactness(bench: Bench) -> None:
    """The matrix unit's sums against their margin, and searches that are hard to screen."""
    rng, count = np.random.default_rng(0), 256 if bench.small else 4096
    # After one large product, a sum that truncates loses nearly a roundoff with each small one.
    lopsided = np.full((128, 768), 1.41 * 2.0**-12, np.float32)
    lopsided[:, 0] = rng.uniform(1, 1.01, 128)
    used = max(map(margin_used, (lopsided, rng.uniform(1, 2, (128, 768)).astype(np.float32))))
    bench.save(device=jax.devices()[0].device_kind, jax=jax.__version__, margin_used=used)
    assert used < 1, "This device's sums are further off than the screen allows."

    pixels, shell = noise(count, 512), rng.normal(size=(count, 512))
    shell *= rng.normal(1, 1e-5, (count, 1)) / np.linalg.norm(shell, axis=1, keepdims=True)
    shell[0] = 0
    far_off = pixels.astype(np.float32) / 7 + 10_000
    for name, x, metric in (
        ("pixels", pixels, "euclidean"),
        ("far from the origin", far_off, "euclidean"),
        ("far from the origin", far_off, "cosine"),
        ("a thin shell", shell.astype(np.float32), "euclidean"),
    ):
        points = x / np.linalg.norm(x.astype(float), axis=1)[:, None] if metric == "cosine" else x
        expected = oracle(points, 256)
        for path in ("device", "dense"):
            found = idsam.knn(x, K, metric=metric, path=path, block_size=count // 2)[1]
            np.testing.assert_array_equal(found[:256], expected)
        bench.save(data=name, metric=metric, exact=True)


def margin_used(rows: np.ndarray) -> float:
    """The worst error of a squared distance between rounded points, as a share of its margin."""
    x, ids = np.vstack([0 * rows[:1], rows, -rows[1:]]), np.arange(2 * len(rows))
    space, mesh = Space(Selection(x, ids)), jax.sharding.Mesh(jax.devices()[:1], (AXIS,))
    points = Points(space, ids, choose_encoding(space, ids))
    form = screen.choose_screen(points, jax.default_backend())
    with enable_x64(form.has_float64):
        shard = shards.upload(points, ids, (1, len(x)), form, mesh)
    products = np.asarray(jax.jit(screen.products)(shard.values[0], shard.values[0])[0], float)
    values, norms = np.asarray(shard.values[0, :, 0], float), np.asarray(shard.norms[0], float)
    errors = np.abs(norms + norms.T - 2 * products - cdist(values, values, "sqeuclidean"))
    allowed = screen.margin(form.dtype, *points.chunk_shape) * (norms + norms.T)
    return float((errors[allowed > 0] / allowed[allowed > 0]).max())


def by_torch(x: np.ndarray, half: bool) -> np.ndarray:
    import torch

    points = torch.from_numpy(x).to("cuda" if torch.cuda.is_available() else "cpu").float()
    if half:
        points -= points.mean(dim=0)
        points = (points / points.norm(dim=1).max()).half()
        norms = points.float().square().sum(dim=1).half()
    found = []
    for block in points.split(max(256, 2**29 // len(x))):
        keys = torch.addmm(norms, block, points.T, alpha=-2) if half else torch.cdist(block, points)
        found.append(keys.topk(K + 1, largest=False))
    torch.cat([each.values for each in found]).cpu()
    return torch.cat([each.indices for each in found])[:, 1:].cpu().numpy()


def prepare(tool: str, file: Path, cache: str, again: bool) -> Callable[[], dict[str, Any]]:
    """Loading the data and the library, and opening the device, are not timed."""
    x, search = np.load(file), functools.partial(by_torch, half=tool == "PyTorch float16")
    if tool == "idsam":
        os.environ["IDSAM_CACHE_DIR"] = cache
        os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
        jax.config.update("jax_compilation_cache_dir", None)
        knn, _ = idsam.knn, jax.device_put(np.zeros(1))
    else:
        import torch

        torch.zeros(1, device="cuda" if torch.cuda.is_available() else "cpu")

    def call() -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        indices = knn(x, K, path="device")[1] if tool == "idsam" else search(x)
        return time.perf_counter() - start, indices

    def calls() -> dict[str, Any]:
        first, indices = call()
        figures = {"first_seconds": first, "indices": indices}
        if again:
            figures["repeated_seconds"] = min(call()[0] for _ in range(1 if first > 5 else 3))
        if again and tool == "idsam":
            figures["kernel_seconds"] = kernel_seconds(call)
        return figures

    return calls


def race(bench: Bench, name: str, x: np.ndarray) -> None:
    """From a host array to a host answer, each tool in a fresh process."""
    x = x.reshape(len(x), -1)[: 1000 if bench.small else None]
    bench.save(data=name, shape=x.shape, dtype=x.dtype.name)
    with tempfile.TemporaryDirectory() as scratch:
        np.save(file := Path(scratch, "x.npy"), x)
        cold = measure(prepare, "idsam", file, scratch, False).answer
        bench.save(tool="idsam, empty cache", first_seconds=cold["first_seconds"])
        exact = cold["indices"]
        np.testing.assert_array_equal(exact[:_CHECKED], oracle(x, _CHECKED))
        ours: dict[str, Any] = {}
        for tool in ("idsam", "PyTorch float32", "PyTorch float16"):
            found = measure(prepare, tool, file, scratch, True).answer
            recall = (found.pop("indices")[:2000, :, None] == exact[:2000, None]).any(2).mean()
            ours = ours or found
            ratios = {
                f"{call}_against_idsam": found[f"{call}_seconds"] / ours[f"{call}_seconds"]
                for call in ("first", "repeated")
            }
            bench.save(tool=tool, recall=float(recall), **found, **ratios)


def pictures(bench: Bench) -> None:
    if bench.cifar10:
        return race(bench, "CIFAR-10", np.load(bench.cifar10)["x_train"])
    race(bench, "generated", noise(1000 if bench.small else 50_000, 3072))


def floats(bench: Bench) -> None:
    if bench.embeddings:
        return race(bench, bench.embeddings.name, np.load(bench.embeddings))
    shape = (1000 if bench.small else 500_000, 768)
    race(bench, "generated", np.random.default_rng(0).standard_normal(shape, np.float32))


def largest(bench: Bench) -> None:
    x, start = noise(100 if bench.small else 100_000, 150_528), time.perf_counter()
    idsam.knn(x, K, path="device")
    bench.save(data="generated", shape=x.shape, seconds=time.perf_counter() - start)
