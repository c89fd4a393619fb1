"""Arrays from .npy, .npz, safetensors and IDX files, in no more memory than a small one needs."""

import gzip
import math
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from safetensors import SafetensorError, safe_open
from tqdm.utils import CallbackIOWrapper

from idsam.common.arrays import scratch_file
from idsam.common.errors import InputError
from idsam.common.progress import progress
from idsam.common.sizes import format_bytes
from idsam.data.tables.limits import max_table_bytes

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_TENSOR_TYPES = {
    "BOOL": "?",
    "BF16": "<u2",
    **{f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "UI" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}
_READING_ERRORS: tuple[type[Exception], ...] = (
    *(OSError, EOFError, ValueError, OverflowError),
    *(zipfile.BadZipFile, zlib.error, struct.error, SafetensorError),
)
MAX_UNPACKED_IN_MEMORY = 2**27
MAX_DEFLATE_RATIO = 1032


class _Header(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    order: Any = "C"

    @property
    def num_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def is_idx(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return name.endswith((".idx", "ubyte")) or any(f"idx{rank}" in name for rank in range(1, 5))


def read_array(path: Path) -> np.ndarray:
    """The one array of an .npy file, or of a plain or gzipped IDX file."""
    is_packed = path.suffix.lower() == ".gz"
    stream: Any
    with naming(path), (gzip.open if is_packed else open)(path, "rb") as stream:
        header = _npy_header(stream) if path.suffix.lower() == ".npy" else _idx_header(stream)
        if is_packed:
            return _unpack(stream, header, path.stat().st_size * MAX_DEFLATE_RATIO)
        return _map(path, stream.tell(), header, path.stat().st_size - stream.tell())


def npz_keys(path: Path) -> list[str]:
    with naming(path), zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def read_npz_array(path: Path, key: str) -> np.ndarray:
    with naming(f"{path} (array {key})"), zipfile.ZipFile(path) as archive:
        member = archive.getinfo(f"{key}.npy")
        with archive.open(member) as stream:
            header = _npy_header(stream)
            available = member.file_size - stream.tell()
            if member.compress_type != zipfile.ZIP_STORED:
                return _unpack(stream, header, available)
            # np.load would copy the array into memory. Stored as it is, it can be mapped.
            return _map(path, _data_offset(path, member) + stream.tell(), header, available)


def safetensors_keys(path: Path) -> list[str]:
    with naming(path), safe_open(path, "numpy") as file:
        return file.keys()


def read_tensor(path: Path, key: str) -> np.ndarray:
    """One of `safetensors_keys`. The library would copy it into memory, so it is mapped here."""
    with naming(f"{path} (array {key})"), safe_open(path, "numpy") as file:
        names = file.offset_keys()
        tensor, *_ = rest = [file.get_slice(name) for name in names[names.index(key) :]]
        if (kind := tensor.get_dtype()) not in _TENSOR_TYPES:
            raise InputError(f"Its type is {kind}. Save it with 16 bits or more.")
        # The format allows no gaps, so this tensor and those after it are the end of the file.
        size = sum(math.prod(each.get_shape()) * _bits(each.get_dtype()) for each in rest) // 8
        header = _Header(tuple(tensor.get_shape()), np.dtype(_TENSOR_TYPES[kind]))
        array = _map(path, path.stat().st_size - size, header, size)
    if kind == "BF16":  # The upper half of a float32.
        return np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    return array


def _bits(tensor_type: str) -> int:
    return 8 if tensor_type == "BOOL" else int(re.findall(r"\d+", tensor_type)[0])


@contextmanager
def naming(source: object, *errors: type[Exception]) -> Iterator[None]:
    """Give every failure the file's name. `errors` are what else a library raises on damage."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except _READING_ERRORS + errors as error:
        raise InputError(
            f"{source} cannot be read ({error}). If it is cut short or damaged, copy it again."
        ) from error


def check_fits_in_memory(described: str, num_bytes: int) -> None:
    """For a format that cannot be mapped."""
    if num_bytes > max_table_bytes():
        raise InputError(
            f"It has {described} that take {format_bytes(num_bytes)} of memory. The limit is "
            f"three quarters of the RAM, here {format_bytes(max_table_bytes())}. Take a sample, or "
            "save a dense array as HDF5 or .npy, which need not fit in memory."
        )


def _npy_header(stream: IO[bytes]) -> _Header:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(stream)
    if dtype.hasobject:
        raise InputError(
            "It holds pickled objects, which are never loaded. Save numbers or plain strings, "
            "for example with array.astype(str)."
        )
    return _Header(shape, dtype, "F" if is_fortran else "C")


def _idx_header(stream: IO[bytes]) -> _Header:
    zero, code, rank = struct.unpack(">HBB", stream.read(4))
    if zero or code not in _IDX_TYPES:
        raise ValueError("it has no IDX header")
    shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
    return _Header(shape, np.dtype(_IDX_TYPES[code]))


def _check_holds(header: _Header, available: int) -> None:
    if header.num_bytes > available:
        raise InputError(
            f"Its header claims shape {header.shape}, {header.num_bytes:,} bytes, but it holds at "
            f"most {available:,}. It is cut short; copy it again."
        )
    if not header.shape or not header.num_bytes:
        raise InputError(f"Its shape is {header.shape}: it has no rows of data.")


def _map(file: Any, offset: int, header: _Header, available: int) -> np.ndarray:
    _check_holds(header, available)
    return np.memmap(file, header.dtype, "r", offset, header.shape, header.order)


def _unpack(stream: IO[bytes], header: _Header, available: int) -> np.ndarray:
    _check_holds(header, available)
    if header.num_bytes <= MAX_UNPACKED_IN_MEMORY:
        data = stream.read(header.num_bytes)
        _check_holds(header, len(data))
        return np.frombuffer(data, header.dtype).reshape(header.shape, order=header.order)
    with (
        scratch_file(header.num_bytes) as file,
        progress(None, "Unpacking", total=header.num_bytes, unit="B", unit_scale=True) as bar,
    ):
        shutil.copyfileobj(CallbackIOWrapper(bar.update, stream, "read"), file)
        file.flush()
        return _map(file, 0, header, file.tell())


def _data_offset(path: Path, member: zipfile.ZipInfo) -> int:
    """Where a member's bytes start: after its 30-byte local header, its name and its extras."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        return member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
