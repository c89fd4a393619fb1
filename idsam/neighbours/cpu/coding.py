"""From points to what the kernel screens: centred, perhaps sketched, put in order, and rounded."""

from typing import NamedTuple

import numpy as np

from idsam.common.sizes import rounded_up
from idsam.common.threads import even_slices, in_threads, slices
from idsam.neighbours.cpu.codes import PANEL, Codes, blank_codes, centre_rows, encode
from idsam.neighbours.cpu.frame import CodeFrame
from idsam.neighbours.cpu.tiles import local_order
from idsam.neighbours.spaces import Stored

_CHUNK = 1024  # Features in one product, which bounds its rounding.
_CODED_AT_ONCE, _PROJECTED_AT_ONCE = 2**17, 2**19
_FARTHEST = 1e12  # A coordinate that only orders the points need not overflow.


class Coded(NamedTuple):
    order: np.ndarray  # Of the shard's points, tile by tile.
    codes: Codes
    centres: np.ndarray  # Of the tiles, along the frame's axes.
    tile_rows: int


def code_points(points: Stored, frame: CodeFrame, tile_rows: int, rounding_error: float) -> Coded:
    count = len(points.places)
    coordinates, sketches, errors = _project(points, frame)
    errors += rounding_error * frame.scale
    if frame.num_axes:
        order = local_order(coordinates, tile_rows)
    else:  # In sorted data, each point could be nearer to a query than the last.
        order = np.random.default_rng(0).permutation(count)
    codes = blank_codes(count, frame.width)

    def code(part: slice) -> None:
        chosen = order[part]
        if frame.is_sketched:
            values = sketches[chosen]
        else:
            values = _centred(points.at(chosen), frame, slice(0, frame.width))
        encode(codes, part.start, values, errors[chosen])

    size = rounded_up(min(1024, max(1, _CODED_AT_ONCE // frame.width)), PANEL)
    in_threads(code, slices(count, size), "Coding")
    starts = np.arange(0, count, tile_rows)
    centres = np.add.reduceat(coordinates[order], starts) / np.diff(starts, append=count)[:, None]
    return Coded(order, codes, centres, tile_rows)


def _project(points: Stored, frame: CodeFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points along the frame's axes, their sketches, and how far rounding has moved those."""
    count, features = len(points.places), len(frame.centre)
    projected = np.zeros((count, frame.basis.shape[1]), np.float32)
    squares, chunks = np.zeros(count), slices(features, _CHUNK)

    @np.errstate(all="ignore")  # A point that overflows gets an infinite error.
    def project(block: slice) -> None:
        for chunk in chunks:
            values = _centred(points.at(block), frame, chunk)
            projected[block] += values @ frame.basis[chunk]
            squares[block] += np.vecdot(values, values)

    if projected.size:
        size = min(4096, _PROJECTED_AT_ONCE // min(features, _CHUNK))
        in_threads(project, even_slices(count, size), "Projecting")
    coordinates = np.nan_to_num(projected[:, : frame.num_axes]).clip(-_FARTHEST, _FARTHEST)
    # Each coordinate is off by at most so many roundings of the point's length.
    roundings = min(features, _CHUNK) + len(chunks) + 16
    errors = roundings * 2.0**-24 * np.sqrt(frame.width * squares)
    errors = errors if frame.is_sketched else np.zeros(count)
    return coordinates, projected[:, frame.num_axes :], errors


def _centred(points: Stored, frame: CodeFrame, features: slice) -> np.ndarray:
    values = np.empty((len(points.places), features.stop - features.start), np.float32)
    centre_rows(points, features.start, frame.centre, frame.scale, values)
    return values
