"""The shape of neighbourhoods, from their distances and their Gram matrices.

A neighbourhood's Gram matrix holds the products of the offsets from a point to its neighbours. It
fixes every distance and angle, and its size does not depend on the number of features.
"""

from collections.abc import Iterator

import numpy as np

from idsam.common.arrays import Rows

BLOCK_VALUES = 2**19
# Distances this close are one distance, rounded differently in float32.
_TIE_TOLERANCE = 1e-6


def log_ratio_sums(distances: np.ndarray) -> np.ndarray:
    """S for each point: with T_j its j-th distance, the sum over j < k of ln(T_k / T_j)."""
    return np.log(distances[:, -1:] / distances[:, :-1]).sum(axis=1)


def tied_share(distances: np.ndarray) -> float:
    """The share of neighbours that are exactly as far away as the one before."""
    return float(np.mean(distances[:, 1:] <= distances[:, :-1] * (1 + _TIE_TOLERANCE)))


def grams_of(points: Rows, members: np.ndarray) -> Iterator[np.ndarray]:
    """Gram matrices in blocks, for rows of numbers: a point's own, and then its neighbours'."""
    size = members.shape[1]
    step = max(1, BLOCK_VALUES // (size * max(size, points.shape[1])))
    for first in range(0, len(members), step):
        block = members[first : first + step]
        rows = points[block.ravel()].reshape(*block.shape, -1)
        offsets = np.subtract(rows[:, 1:], rows[:, :1], dtype=np.float64)
        yield offsets @ offsets.swapaxes(1, 2)


def centred(grams: np.ndarray) -> np.ndarray:
    """The same points' products about their own mean."""
    means = grams.mean(axis=2, keepdims=True)
    return grams - means - means.swapaxes(1, 2) + means.mean(axis=1, keepdims=True)


def squared_lengths(grams: np.ndarray) -> np.ndarray:
    return np.maximum(np.diagonal(grams, axis1=1, axis2=2), 0)


def pairs(matrices: np.ndarray) -> np.ndarray:
    """Each symmetric matrix's entries above the diagonal."""
    is_above = ~np.tri(matrices.shape[1], dtype=bool)
    return matrices.reshape(len(matrices), -1).compress(is_above.ravel(), axis=1)


def length_products(grams: np.ndarray) -> np.ndarray:
    """|a| |b| for each pair of vectors, in the order of `pairs`."""
    lengths = np.sqrt(squared_lengths(grams))
    return pairs(lengths[:, :, None] * lengths[:, None, :])


def evenly(count: int, total: int) -> np.ndarray:
    """`count` positions among `total`, in the middles of equal steps."""
    return ((np.arange(count) + 0.5) / count * total).astype(int)
