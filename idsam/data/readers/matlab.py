"""The variables of a MATLAB file, in the shapes that MATLAB shows. A struct's field is `s/x`."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from idsam.common.errors import InputError
from idsam.data.readers import hdf5
from idsam.data.readers.binary import check_fits_in_memory, naming
from idsam.data.readers.sparse import checked_sparse

_ERRORS = (scipy.io.matlab.MatReadError, TypeError, IndexError)
_NO_ARRAY = (
    "It is a MATLAB object, such as a table, a string or a categorical, which only MATLAB can "
    "read. Convert it with table2array or cellstr, or save it with writetable."
)


def arrays_in(path: Path) -> dict[str, Callable[[], Any]]:
    """By name, what reads each variable."""
    if h5py.is_hdf5(path):  # Version 7.3.
        return hdf5.arrays_in(path, _from_hdf5, lambda group: "MATLAB_sparse" in group.attrs)
    with naming(path, *_ERRORS):
        variables = scipy.io.whosmat(path)
    arrays: dict[str, Callable[[], Any]] = {}
    for name, shape, kind in variables:
        if kind == "struct" and shape == (1, 1):
            struct = _load(path, name, shape, kind)
            for field in struct.dtype.names or ():
                arrays[f"{name}/{field}"] = partial(_plain, struct[0, 0][field], path)
        elif not name.startswith("__"):
            arrays[name] = partial(_read, path, name, shape, kind)
    return arrays


def _read(path: Path, name: str, shape: tuple[int, ...], kind: str) -> Any:
    return _plain(_load(path, name, shape, kind), f"{path} (array {name})")


def _load(path: Path, name: str, shape: tuple[int, ...], kind: str) -> Any:
    with naming(f"{path} (array {name})", *_ERRORS):
        if kind not in ("sparse", "logical"):  # A logical may be sparse too.
            itemsize = np.dtype(kind).itemsize if kind in np.sctypeDict else 8
            check_fits_in_memory(f"shape {shape}", math.prod(shape) * itemsize)
        return scipy.io.loadmat(path, variable_names=[name])[name]


def _plain(value: Any, source: object) -> Any:
    """Text comes as the rows of a matrix, padded with spaces, or as cells."""
    with naming(source, *_ERRORS):
        if hasattr(value, "tocsr"):
            return checked_sparse(value)
        if value.dtype.names:
            raise InputError(_NO_ARRAY)
        if value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
            value = np.array([cell.item() if cell.size else "" for cell in value.flat])
        return np.strings.rstrip(value) if value.dtype.kind == "U" else value


def _from_hdf5(node: hdf5.Node) -> Any:
    """MATLAB writes by columns, so the file has every shape reversed."""
    if "MATLAB_object_decode" in node.attrs:
        raise InputError(_NO_ARRAY)
    if "MATLAB_empty" in node.attrs:
        return np.empty(0)
    if "MATLAB_sparse" in node.attrs:
        shape = len(node["jc"]) - 1, node.attrs["MATLAB_sparse"]
        return hdf5.read_compressed(node, ("data", "ir", "jc"), shape).T
    values = hdf5.read_dataset(node).T
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)).rstrip() for row in values])
    if node.attrs.get("MATLAB_class") == b"cell":
        cells = [_from_hdf5(node.file[reference]) for reference in values.flat]
        return np.array([cell.item() if cell.size else "" for cell in cells])
    return values
