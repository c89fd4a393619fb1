"""The exact searches of other libraries, each set up to be as fast as we could make it."""

import functools
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Search = Callable[..., np.ndarray]  # From queries and k to Euclidean distances.
_PCA_ROWS = 10_000
_LEVELS = (8, 16, 32, 48, 64, 96)
_MOST_PCA_FEATURES = 4096


class Timing(NamedTuple):
    seconds: float
    distances: np.ndarray
    step: int  # Every so many of the queries were asked.


def flat(reference: np.ndarray) -> Search:
    import faiss

    return lambda queries, k: np.sqrt(faiss.knn(queries, reference, k)[0])


def panorama(reference: np.ndarray, levels: int) -> Search:
    """faiss's pruned search needs principal axes. NumPy finds them sooner than faiss's own PCA."""
    import faiss

    sample = reference[:: math.ceil(len(reference) / _PCA_ROWS)]
    mean = sample.mean(axis=0)
    centred = sample - mean
    axes = np.ascontiguousarray(np.linalg.eigh(centred.T @ centred)[1][:, ::-1])
    index, turned = faiss.IndexFlatL2Panorama(len(mean), levels, 512), (reference - mean) @ axes
    index.add(turned)

    def search(queries: np.ndarray, k: int) -> np.ndarray:
        if np.may_share_memory(queries, reference):  # Its own rows have been turned already.
            asked = turned[:: queries.strides[0] // reference.strides[0]]
        else:
            asked = (queries - mean) @ axes
        return np.sqrt(index.search(asked, k)[0].clip(0))

    return search


def pytorch(reference: np.ndarray) -> Search:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    points = torch.from_numpy(reference).to(device)
    norms = torch.linalg.vector_norm(points, dim=1).square()

    def search(queries: np.ndarray, k: int) -> np.ndarray:
        nearest = []
        for block in torch.from_numpy(queries).to(device).split(max(256, 2**22 // len(points))):
            scores = torch.addmm(norms, block, points.T, alpha=-2).topk(k, largest=False).values
            nearest.append(scores + torch.linalg.vector_norm(block, dim=1).square()[:, None])
        return torch.cat(nearest).clamp(0).sqrt().cpu().numpy()

    return search


def scikit_learn(reference: np.ndarray) -> Search:
    """It takes a KD-tree for up to 15 features, and brute force otherwise."""
    from sklearn.neighbors import NearestNeighbors

    fitted = NearestNeighbors(n_jobs=-1).fit(reference)
    return lambda queries, k: fitted.kneighbors(queries, k)[0]


def peers_for(num_features: int) -> dict[str, Callable[[np.ndarray], Search]]:
    peers: dict[str, Callable[[np.ndarray], Search]] = {"faiss": flat, "PyTorch": pytorch}
    peers["scikit-learn"] = scikit_learn
    for levels in _LEVELS:
        if 8 * levels <= num_features <= _MOST_PCA_FEATURES:
            peers[f"Panorama {levels}"] = functools.partial(panorama, levels=levels)
    return peers


def time_peer(
    name: str, x: np.ndarray, k: int, reference: np.ndarray | None, metric: str, share: float
) -> Timing:
    """Evenly spaced queries are asked, and their time is scaled up. Conversion is not timed."""
    queries = x.astype(np.float32, copy=False)
    rows = queries if reference is None else reference.astype(np.float32, copy=False)
    step, own = max(1, len(x) // max(256, math.ceil(share * len(x)))), int(reference is None)
    start = time.perf_counter()
    rows = _unit(rows) if metric == "cosine" else rows
    search = peers_for(x.shape[1])[name](rows)
    prepared = time.perf_counter()
    asked = (rows if own else queries)[::step]
    distances = search(_unit(asked) if metric == "cosine" and not own else asked, k + own)[:, own:]
    seconds = prepared - start + (time.perf_counter() - prepared) * len(x) / len(asked)
    return Timing(seconds, distances**2 / 2 if metric == "cosine" else distances, step)


def _unit(rows: np.ndarray) -> np.ndarray:
    import faiss

    faiss.normalize_L2(unit := rows.copy())
    return unit
