"""Pictures that are copies, even if they were resized or saved again."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from idsam.common.arrays import blocks
from idsam.data.batches import Examples
from idsam.data.copies.rows import row_keys
from idsam.data.images.pictures import LUMA, Pictures
from idsam.data.images.value_range import BYTE, settle_range
from idsam.data.splits import first_equal, link

_DECODED_SIDE, _THUMBNAIL_SIDE = 64, 16
# A copy is nearer to its original than this share of the way to the picture's k-th neighbour.
_COPY_DISTANCE, _K = 0.2, 12
_MAX_REFERENCES = 8192  # The pictures among which that neighbour is sought.
_SEARCHED_COMPONENTS = 16


def find_picture_copies(splits: Sequence[Examples]) -> np.ndarray:
    """For each picture of the training split and any test split, the first one that it copies."""
    keys, thumbnails = map(np.concatenate, zip(*map(_describe, splits), strict=True))
    exact = first_equal(keys)
    distinct = np.unique(exact)
    originals = link(exact, distinct[_near_pairs(thumbnails[distinct])])
    # Where a whole class looks the same, that is just what the class looks like.
    labels = np.concatenate([split.labels for split in splits])
    for label in np.flatnonzero(np.bincount(labels[distinct]) > 2):
        if not np.ptp(originals[labels == label]):
            originals = np.where(labels == label, exact, originals)
    return originals


def _describe(split: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Each picture's hash, and a small grey version of it with its mean colour."""
    pictures, rows, (height, width, channels) = split.source, split.rows, split.source.shape[1:]
    if isinstance(pictures, Pictures) and (factor := min(height, width) // _DECODED_SIDE) > 1:
        height, width = height // factor, width // factor
        pictures = dataclasses.replace(pictures, image_shape=(height, width, channels))
    value_range = BYTE if pictures.dtype == np.uint8 else settle_range(pictures, rows)
    weights = (LUMA if channels == 3 else np.full(channels, 1 / channels)).astype(np.float32)
    down, across = _averaging(height), _averaging(width)
    keys, thumbnails = [], []
    for _, block in blocks(pictures, rows, "Looking for copies"):
        keys.append(row_keys(block))
        values = block.astype(np.float32).reshape(len(block), height, -1)
        strips = (down @ values).reshape(-1, width * channels)
        grey = (strips @ np.kron(across, weights).T).reshape(len(block), -1)
        colour = strips.reshape(len(block), len(down), -1).mean(axis=1)
        colour = colour.reshape(len(block), width, channels).mean(axis=1)
        thumbnails.append(np.hstack([grey, colour]))
    levels = (np.concatenate(thumbnails) - value_range.black) / value_range.span
    return np.concatenate(keys), levels.clip(-1, 2)


def _averaging(size: int) -> np.ndarray:
    """The matrix that shrinks a line of pixels to the thumbnail's side."""
    side = min(size, _THUMBNAIL_SIDE)
    parts = np.eye(side, dtype=np.float32)[:, np.arange(size) * side // size]
    return parts / parts.sum(axis=1, keepdims=True)


def _near_pairs(points: np.ndarray) -> np.ndarray:
    """The pairs that lie far closer together than either does to its other neighbours."""
    if len(points) < 3:
        return np.empty((0, 2), int)
    points = points - points.mean(axis=0)
    references = points[np.random.default_rng(0).permutation(len(points))[:_MAX_REFERENCES]]
    typical = np.median(_reach(references[:256], references))
    # A tree is quick in few dimensions, and the main components hold little of a copy's noise.
    components = np.linalg.eigh(references.T @ references)[1][:, -_SEARCHED_COMPONENTS:]
    tree = KDTree(points @ components)
    radius = _COPY_DISTANCE * typical / 2
    _, found = tree.query(tree.data, _K, distance_upper_bound=radius, workers=-1)
    first, rank = np.nonzero((found < len(points)) & (found != np.arange(len(points))[:, None]))
    pairs = np.column_stack([first, found[first, rank]])
    reach, involved = np.zeros(len(points)), np.unique(pairs)
    reach[involved] = _reach(points[involved], references)
    is_near = [
        np.linalg.norm(points[part[:, 0]] - points[part[:, 1]], axis=1)
        < _COPY_DISTANCE * reach[part].min(axis=1)
        for part in np.array_split(pairs, 1 + len(pairs) // 2**16)
    ]
    return pairs[np.concatenate(is_near)]


def _reach(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The distance from each point to its k-th nearest reference."""
    k, norms = min(_K, len(references) - 1), np.square(references).sum(axis=1)
    squares = [
        np.partition(norms - 2 * part @ references.T, k)[:, k] + np.square(part).sum(axis=1)
        for part in np.array_split(points, 1 + len(points) // 1024)
    ]
    return np.sqrt(np.concatenate(squares).clip(0))
