"""DADApy's ABIDE and scikit-dimension's estimators, on the sets that the benchmark wrote.

PYTHON benchmarks/noise/peers.py FOLDER

DADApy needs NumPy 1, so PYTHON is that of an environment with `dadapy` and `scikit-dimension`. Each
set's estimates are kept beside it, and a second call carries on.
"""

import contextlib
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import skdim
from dadapy import Data
from sklearn.neighbors import NearestNeighbors

MAX_NEIGHBOURS = 400  # That ABIDE may choose. Its default of 100 would hold it back.
# The slowest methods see a part: neighbourhoods for local PCA and ESS, and rows for FisherS.
PCA_CENTRES, ESS_CENTRES, FISHER_ROWS = 100, 20, 1500


def estimators(x: np.ndarray) -> dict[str, Callable[[], float]]:
    distances, indices = NearestNeighbors(n_neighbors=MAX_NEIGHBOURS).fit(x).kneighbors()
    itself = np.arange(len(x))[:, None]

    def abide() -> float:
        with_itself = np.hstack([0 * itself, distances]), np.hstack([itself, indices])
        data = Data(distances=with_itself, maxk=MAX_NEIGHBOURS, n_jobs=1)
        with contextlib.redirect_stdout(io.StringIO()):
            return data.return_ids_kstar_binomial()[0][-1]

    def from_neighbours(kind: type, k: int) -> Callable[[], float]:
        nearest = distances[:, :k], indices[:, :k]
        return lambda: kind().fit(x, precomputed_knn_arrays=nearest, n_neighbors=k).dimension_

    def neighbourhoods(size: int) -> list[np.ndarray]:
        """In their own axes, which changes no distance and saves time."""
        centred = (x[rows] - x[rows].mean(axis=0) for rows in indices[:PCA_CENTRES, :size])
        return [np.transpose(np.linalg.qr(points.T, mode="r")) for points in centred]

    def local_pca(version: str) -> Callable[[], float]:
        return lambda: np.mean([skdim.id.lPCA(version).fit(each).dimension_ for each in wide])

    wide = neighbourhoods(100)
    return {
        "ABIDE": abide,
        "MLE": from_neighbours(skdim.id.MLE, 20),
        "MOM": from_neighbours(skdim.id.MOM, 100),
        "ESS": lambda: np.mean(
            [skdim.id.ESS().fit_once(each).dimension_ for each in wide[:ESS_CENTRES]]
        ),
        "FisherS": lambda: skdim.id.FisherS().fit(x[:FISHER_ROWS]).dimension_,
        "lPCA, local": local_pca("FO"),
        "lPCA, local, by the largest gap": local_pca("maxgap"),
        **{
            name: lambda name=name: getattr(skdim.id, name)().fit(x).dimension_
            for name in ("lPCA", "TwoNN", "CorrInt", "MiND_ML")
        },
    }


def main(folder: Path) -> None:
    for path in sorted(folder.glob("*.npy")):
        if path.with_suffix(".json").exists():
            continue
        found = {}
        for name, estimate in estimators(np.load(path).astype(np.float64)).items():
            try:
                found[name] = float(estimate())
            except (ValueError, IndexError, AssertionError, TypeError) as error:
                print(f"{name} gives no answer on {path.stem}: {error!r}")
                found[name] = float("nan")
        path.with_suffix(".json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
