"""The arrays of an HDF5 file, by their paths in it. A sparse matrix counts as one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np

from idsam.common.arrays import on_disk, row_size
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.data.readers.binary import MAX_DEFLATE_RATIO, MAX_UNPACKED_IN_MEMORY, naming
from idsam.data.readers.sparse import check_sparse_size, compressed_rows

Node: TypeAlias = h5py.Group | h5py.Dataset

_SPARSE_PARTS = ("data", "indices", "indptr")
_SLAB_BYTES = 2**25


@contextmanager
def opened(path: Path, key: str | None = None) -> Iterator[Any]:
    """The file, or what `key` names in it. Every failure gets their names."""
    # Locks fail on many network disks, and nothing is written.
    with (
        naming(f"{path} (array {key})" if key else path, KeyError, RuntimeError, TypeError),
        h5py.File(path, "r", locking=False) as file,
    ):
        yield file[key] if key else file


def is_sparse(node: Node) -> bool:
    return isinstance(node, h5py.Group) and all(part in node for part in _SPARSE_PARTS)


def read_node(node: Node) -> Any:
    """A NumPy array, or a SciPy matrix."""
    if not is_sparse(node):
        return read_dataset(node)
    if "shape" in node:  # 10x Genomics stores a column for each cell.
        return read_compressed(node, _SPARSE_PARTS, node["shape"][()][::-1])
    attributes = node.attrs  # As anndata writes them, and as it once did.
    shape = attributes.get("shape", attributes.get("h5sparse_shape"))
    if "csc" in str(attributes.get("encoding-type", attributes.get("h5sparse_format"))):
        return read_compressed(node, _SPARSE_PARTS, shape[::-1]).T
    return read_compressed(node, _SPARSE_PARTS, shape)


def read_compressed(group: h5py.Group, parts: tuple[str, ...], shape: Any) -> Any:
    shape = tuple(map(int, shape))
    check_sparse_size(shape, len(group[parts[0]]))
    return compressed_rows(tuple(read_dataset(group[part]) for part in parts), shape)


def read_dataset(dataset: h5py.Dataset) -> np.ndarray:
    """A large one is mapped from the file, or else unpacked into a temporary one."""
    stored = dataset.id.get_storage_size()
    is_large = dataset.nbytes > MAX_UNPACKED_IN_MEMORY
    is_hollow = dataset.nbytes > stored * MAX_DEFLATE_RATIO and not dataset.is_virtual
    if is_hollow and (is_large or not stored):
        raise InputError(
            f"It claims shape {dataset.shape}, {dataset.nbytes:,} bytes, but only {stored:,} were "
            "written. Save it again."
        )
    if h5py.check_string_dtype(dataset.dtype):
        return np.array(dataset.asstr("utf-8")[()], str)
    if not is_large or dataset.dtype.kind not in "buif":
        return np.asarray(dataset[()])
    if (offset := dataset.id.get_offset()) is not None:
        return np.memmap(dataset.file.filename, dataset.dtype, "r", offset, dataset.shape)
    step = max(1, _SLAB_BYTES // (row_size(dataset) * dataset.dtype.itemsize))
    starts = progress(range(0, len(dataset), step), "Unpacking")
    return on_disk((dataset[at : at + step] for at in starts), dataset.shape, dataset.dtype)


def arrays_in(
    path: Path,
    read: Callable[[Node], Any] = read_node,
    is_array: Callable[[Node], bool] = is_sparse,
) -> dict[str, Callable[[], Any]]:
    """By name, what reads each array. `is_array` tells the groups that are one array."""

    def load(key: str) -> Any:
        with opened(path, key) as node:
            return read(node)

    names: list[str] = []
    closed: list[str] = []

    def note(name: str, node: Node) -> None:
        # MATLAB keeps the content of its cells and objects under names such as #refs#.
        if not name.startswith(("#", *closed)):
            if isinstance(node, h5py.Dataset):
                names.append(name)
            elif is_array(node):
                names.append(name)
                closed.append(f"{name}/")

    with opened(path) as file:
        file.visititems(note)
    return {name: partial(load, name) for name in names}
