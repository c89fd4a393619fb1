"""Time and peak memory of the whole estimate on large memory-mapped files of generated images.

python -m benchmarks.size large SCRATCH_FOLDER [--rows 20000] [--budget=1GB]
python -m benchmarks.size growth SCRATCH_FOLDER [--rows 5000 50000 500000]

`--fortran` also times the same array from a file in Fortran order.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import measure
from idsam.common.progress import progress
from idsam.data.readers.mnist5k import read_mnist5k

_BLOCK = 100


def textures(rng: np.random.Generator) -> np.ndarray:
    """224 x 224 colour noise at several scales, fainter the finer it is, as photographs are."""

    def one() -> np.ndarray:
        total, contrast = rng.normal(128, 25, 3), rng.uniform(0.4, 1.4)
        for side, strength in ((2, 40), (4, 28), (7, 20), (14, 14), (28, 10), (56, 7)):
            noise = rng.integers(0, 256, (side, side, 3), np.uint8)
            layer = np.asarray(Image.fromarray(noise).resize((224, 224), Image.Resampling.BILINEAR))
            total = np.add(
                total, (layer - np.float32(128)) * (contrast * strength / 50), dtype="f4"
            )
        return total.clip(0, 255).astype(np.uint8)

    return np.stack([one() for _ in range(_BLOCK)])


def digit_maker() -> Callable[[np.random.Generator], np.ndarray]:
    """Makes MNIST-like rows: the 5,000 bundled digits, turned and shifted at random."""
    digits = np.asarray(read_mnist5k().train.examples)[..., 0]

    def one(rng: np.random.Generator) -> Image.Image:
        turn, *shift = rng.uniform(-1, 1, 3) * (15, 2, 2)
        digit = Image.fromarray(rng.choice(digits))
        return digit.rotate(turn, Image.Resampling.BILINEAR, translate=(shift[0], shift[1]))

    return lambda rng: np.stack([np.asarray(one(rng)) for _ in range(_BLOCK)])


def write(path: Path, make: Callable[[np.random.Generator], np.ndarray], rows: int) -> None:
    rng = np.random.default_rng(0)
    array = np.lib.format.open_memmap(path, "w+", np.uint8, (rows, *make(rng).shape[1:]))
    for start in progress(range(0, rows, _BLOCK), "Generating", unit="block"):
        array[start : start + _BLOCK] = make(rng)[: rows - start]
    array.flush()


def prepare(path: Path, budget: str | None) -> Callable[[], float]:
    from idsam import intrinsic_dimension

    return lambda: intrinsic_dimension(np.load(path, mmap_mode="r"), memory_budget=budget).value


def in_fortran_order(path: Path) -> Path:
    turned = path.with_stem("fortran")
    np.save(turned, np.asfortranarray(np.load(path, mmap_mode="r")))
    return turned


def main(
    kind: str, scratch: Path, rows: list[int] | None, budget: str | None, fortran: bool
) -> None:
    is_large = kind == "large"
    budget = budget or ("1GB" if is_large else None)
    for count in rows or ([20_000] if is_large else [5000, 50_000, 500_000]):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            path = Path(folder, "images.npy")
            write(path, textures if is_large else digit_maker(), count)
            cost = measure(prepare, path, budget)
            print(
                f"{count:,} rows, {path.stat().st_size / 1e9:.3f} GB, budget {budget}: "
                f"{cost.seconds:.1f} s, peak {cost.peak_gb:.2f} GB, dimension {cost.answer:.1f}",
                flush=True,
            )
            if fortran:
                turned = measure(prepare, in_fortran_order(path), budget)
                np.testing.assert_equal(turned.answer, cost.answer)
                print(
                    f"  In Fortran order: {turned.seconds:.1f} s, peak {turned.peak_gb:.2f} GB; "
                    f"{turned.seconds / cost.seconds:.2f}x",
                    flush=True,
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("large", "growth"))
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--budget")
    parser.add_argument("--fortran", action="store_true")
    main(**vars(parser.parse_args()))
