"""The exact search beside faiss, PyTorch, scikit-learn and scikit-dimension, at k=20.

python -m benchmarks.search FOLDER_WITH_NPZ_FILES [--sets cifar10 mnist uint8 float32]

The peers are brute force, so they race on the first rows, and the winner then takes the whole set.
Imports, loading and the peers' conversion to float32 are not timed. idsam's compilation is.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import measure

K = 20
SETS = ("cifar10", "mnist", "uint8", "float32")
PEERS = ("faiss", "PyTorch", "scikit-learn", "scikit-dimension")


def load(folder: Path, name: str) -> np.ndarray:
    if name == "uint8":
        return np.random.default_rng(0).integers(0, 256, (20_000, 3072), np.uint8)
    if name == "float32":
        return np.random.default_rng(0).standard_normal((20_000, 768), np.float32)
    images = np.load(folder / f"{name}.npz")["x_train"]
    return images.reshape(len(images), -1)


def searcher(tool: str, x: np.ndarray) -> Callable[[], Any]:
    """A function that gives every row's K distances."""
    if tool == "idsam":
        from idsam import knn

        return lambda: knn(x, K)[0]
    x = x.astype(np.float32)
    if tool == "faiss":
        import faiss

        return lambda: np.sqrt(faiss.knn(x, x, K + 1)[0][:, 1:])
    if tool == "PyTorch":
        import torch

        def by_torch() -> np.ndarray:
            points = torch.from_numpy(x).to("cuda" if torch.cuda.is_available() else "cpu")
            blocks = (torch.cdist(block, points) for block in points.split(2048))
            nearest = [block.topk(K + 1, largest=False).values for block in blocks]
            return torch.cat(nearest)[:, 1:].cpu().numpy()

        return by_torch
    if tool == "scikit-learn":
        from sklearn.neighbors import NearestNeighbors

        return lambda: NearestNeighbors(n_neighbors=K, algorithm="brute").fit(x).kneighbors()[0]
    import skdim

    return lambda: skdim.get_nn(x, K, n_jobs=-1)[0]


def prepare(tool: str, folder: Path, name: str, rows: int | None) -> Callable[[], Any]:
    return searcher(tool, load(folder, name)[:rows])


def main(folder: Path, sets: list[str], race_rows: int) -> None:
    for name in sets:
        race = {peer: measure(prepare, peer, folder, name, race_rows).seconds for peer in PEERS}
        print(f"{name}, first {race_rows:,} rows:", *(f"{p} {s:.1f} s;" for p, s in race.items()))
        winner = min(race, key=race.__getitem__)
        # idsam runs on both sides of the peer, and its slower time counts.
        first, peer, second = (
            measure(prepare, tool, folder, name, None) for tool in ("idsam", winner, "idsam")
        )
        np.testing.assert_allclose(first.answer, peer.answer, rtol=1e-3)
        ratio = peer.seconds / max(first.seconds, second.seconds)
        print(
            f"{name}, all rows: idsam {first.seconds:.1f} and {second.seconds:.1f} s "
            f"(peak {max(first.peak_gb, second.peak_gb):.2f} GB); {winner} {peer.seconds:.1f} s "
            f"(peak {peer.peak_gb:.2f} GB); {ratio:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--race-rows", type=int, default=10_000)
    main(**vars(parser.parse_args()))
