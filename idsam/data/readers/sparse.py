"""Sparse matrices from files: Matrix Market's, SciPy's, and those that other formats hold."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from idsam.data.readers.binary import MAX_DEFLATE_RATIO, check_fits_in_memory, naming

_BANNER = b"%%matrixmarket"
_BYTES_PER_ENTRY = 32  # Its value and its place, as they are read and again sorted by row.
_BYTES_PER_SIDE = 8  # Where each row, or each column, starts.
_SHORTEST_LINE = 2


def is_matrix_market(path: Path) -> bool:
    """By its first line, since such files are often named .txt."""
    with naming(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        return file.read(len(_BANNER)).lower() == _BANNER


def read_matrix_market(path: Path) -> Any:
    import scipy.io  # Slow to import.

    with naming(path):
        *shape, num_entries, _, _, symmetry = scipy.io.mminfo(path)
        room = path.stat().st_size * (MAX_DEFLATE_RATIO if path.suffix.lower() == ".gz" else 1)
        if symmetry == "general" and num_entries * _SHORTEST_LINE > room:
            raise ValueError(f"its header claims {num_entries:,} entries, more than it can hold")
        check_sparse_size(shape, num_entries)
        return scipy.io.mmread(path)


def count_barcodes(path: Path) -> int | None:
    """10x Genomics lists the cells of a `matrix.mtx` in a file beside it."""
    prefix, is_matrix, _ = path.name.rpartition("matrix.mtx")
    for name, opened in (("barcodes.tsv", open), ("barcodes.tsv.gz", gzip.open)):
        if is_matrix and (listing := path.with_name(prefix + name)).is_file():
            with naming(listing), opened(listing, "rb") as file:  # type: ignore[operator]
                return sum(1 for _ in file)
    return None


def read_sparse_npz(path: Path) -> Any:
    import scipy.sparse  # Slow to import.

    with naming(path):
        return checked_sparse(scipy.sparse.load_npz(path))


def compressed_rows(parts: tuple[np.ndarray, ...], shape: tuple[int, ...]) -> Any:
    """From the values, their columns, and where each row starts. Nothing is copied."""
    import scipy.sparse  # Slow to import.

    return checked_sparse(scipy.sparse.csr_array(parts, shape=shape))


def checked_sparse(matrix: Any) -> Any:
    """SciPy trusts the positions in a compressed matrix, so a damaged one would crash it."""
    check_sparse_size(matrix.shape, matrix.nnz)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def check_sparse_size(shape: Any, num_entries: int) -> None:
    needed = num_entries * _BYTES_PER_ENTRY + sum(shape) * _BYTES_PER_SIDE
    check_fits_in_memory(f"shape {tuple(shape)} and {num_entries:,} entries", needed)
