"""TensorBoard's event files: TFRecords, each holding an `Event` of TensorFlow's event.proto.

The libraries that write them import PyTorch or TensorFlow wherever one is installed.
"""

import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import google_crc32c
import numpy as np

from idsam.training.loop import WriteMetrics

# A protobuf field starts with its number times 8, plus a code for its type.
_WALL_TIME = b"\x09"
_STEP = b"\x10"
_FILE_VERSION = b"\x1a"
_SUMMARY = b"\x2a"
_SESSION_LOG = b"\x3a"
_VALUE = _TAG = b"\x0a"
_SIMPLE_VALUE = b"\x15"
_STATUS_START = b"\x08\x01"


@contextmanager
def event_writer(folder: Path, start_step: int) -> Iterator[WriteMetrics]:
    """A function that writes a step's scalars to a new file in `folder`."""
    folder.mkdir(exist_ok=True)
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)  # Files are read in their names' order.
    with (folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}").open("wb") as file:

        def write(step: int, content: bytes) -> None:
            event = _WALL_TIME + struct.pack("<d", time.time()) + _STEP + _varint(step) + content
            file.write(_checked(struct.pack("<Q", len(event))) + _checked(event))
            file.flush()

        write(0, _nested(_FILE_VERSION, b"brain.Event:2"))
        # This tells TensorBoard to forget what an earlier start wrote from here on.
        write(start_step + 1, _nested(_SESSION_LOG, _STATUS_START))
        yield lambda step, scalars: write(step, _summary(scalars))


def _summary(scalars: Mapping[str, float]) -> bytes:
    values = (
        _nested(_TAG, tag.encode()) + _SIMPLE_VALUE + np.array(value, "<f4").tobytes()
        for tag, value in scalars.items()
    )
    return _nested(_SUMMARY, b"".join(_nested(_VALUE, value) for value in values))


def _nested(field: bytes, content: bytes) -> bytes:
    return field + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    """Seven bits to a byte, the lowest first. The eighth bit says that more follow."""
    rest, lowest = divmod(number, 128)
    return bytes([128 + lowest]) + _varint(rest) if rest else bytes([lowest])


def _checked(content: bytes) -> bytes:
    """With TFRecord's checksum: CRC-32C, rotated by 15 bits, plus a constant."""
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
