"""The error of local values, on mixtures of shapes of different dimensions.

python -m benchmarks.mixtures development|confirmation FOLDER [--peers=PYTHON]

With PYTHON, as in `dimension_peers.py`, Hidalgo takes part. It is told the number
of parts. The sets and its answers are kept in FOLDER.
"""

import argparse
import subprocess
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from benchmarks.noise import shapes
from idsam.dimension.neighbourhoods import find_neighbourhoods

METHODS = ("calibrated", "tle", "ess", "local_pca", "levina_bickel")

Family = Callable[[Generator, int, int], np.ndarray]


def gaussian(rng: Generator, count: int, dimension: int) -> np.ndarray:
    return rng.standard_normal((count, dimension))


class Mixture(NamedTuple):
    pieces: tuple[
        tuple[Family, int, int], ...
    ]  # Each one's family, dimension and number of points.
    # "apart"; "touching", with middles one radius apart; or "crossing", with one middle. The
    # pieces share their first axes, so a crossing plane lies inside a solid.
    placing: str
    noise: float = 0.0  # Its length, where a piece has a radius of about 1.

    @property
    def name(self) -> str:
        pieces = "+".join(f"{family.__name__}{dimension}" for family, dimension, _ in self.pieces)
        return f"{pieces}-{self.placing}" + "-noisy" * bool(self.noise)

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """The points, and the dimension at each."""
        rng, found = np.random.default_rng(zlib.crc32(self.name.encode())), []
        step = {"apart": 10, "touching": 1, "crossing": 0}[self.placing]
        for number, (family, dimension, count) in enumerate(self.pieces):
            points = family(rng, count, dimension)
            points = (points - points.mean(axis=0)) / np.sqrt(points.var(axis=0).sum())
            found.append(np.pad(points, [(0, 0), (0, 60 - points.shape[1])]))
            found[-1][:, 0] += number * step
        x = np.concatenate(found) @ np.linalg.qr(rng.standard_normal((60, 60)))[0]
        _, dimensions, counts = zip(*self.pieces, strict=True)
        return x + rng.normal(0, self.noise / 60**0.5, x.shape), np.repeat(dimensions, counts)


def _placed(*pieces: tuple[Family, int, int]) -> list[Mixture]:
    return [Mixture(pieces, placing) for placing in ("apart", "touching", "crossing")]


SPLITS = {
    "development": [
        *_placed((shapes.cube, 2, 400), (gaussian, 20, 1600)),
        *_placed((gaussian, 2, 600), (gaussian, 4, 600), (gaussian, 8, 600)),
        *_placed((shapes.cube, 1, 300), (shapes.cube, 2, 600), (shapes.cube, 3, 900)),
        *_placed((shapes.sphere, 5, 800), (shapes.cube, 9, 800)),
        Mixture(((shapes.swiss_roll, 2, 800), (gaussian, 6, 800)), "touching", 0.05),
    ],
    "confirmation": [
        *_placed((shapes.knot, 1, 400), (shapes.cross_polytope, 5, 800)),
        *_placed((shapes.klein_bottle, 2, 600), (shapes.frames, 6, 600)),
        *_placed((gaussian, 3, 400), (shapes.cube, 7, 400), (shapes.sphere, 15, 400)),
        Mixture(((shapes.sphere, 2, 600), (shapes.cube, 4, 600)), "apart", 0.05),
        Mixture(((shapes.moebius_strip, 2, 600), (gaussian, 12, 600)), "touching", 0.05),
    ],
}


def main(split: str, folder: Path, peers: str | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("| Mixture |", *(f"{each} |" for each in (*METHODS, *["Hidalgo"] * bool(peers))))
    errors = []
    for mixture in SPLITS[split]:
        (x, truth), path = mixture.draw(), folder / f"{mixture.name}.npz"
        found = find_neighbourhoods(x, 20)
        local = [found.estimate(20, method).local for method in METHODS]
        if peers:
            np.savez(path, x=x, num_parts=len(mixture.pieces))
            if not path.with_suffix(".npy").exists():
                subprocess.run(
                    [peers, Path(__file__).with_name("dimension_peers.py"), "hidalgo", path],
                    check=True,
                )
            local.append(np.load(path.with_suffix(".npy")))
        errors.append(np.abs(np.array(local) / truth - 1).mean(axis=1))
        print(f"| {mixture.name} |", *(f"{each:.1%} |" for each in errors[-1]), flush=True)
    is_apart = np.array([mixture.placing == "apart" for mixture in SPLITS[split]])
    for name, rows in (("Apart", is_apart), ("Touching or crossing", ~is_apart), ("All", ...)):
        print(f"| {name} |", *(f"{each:.1%} |" for each in np.array(errors)[rows].mean(axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=SPLITS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", metavar="PYTHON")
    main(**vars(parser.parse_args()))
