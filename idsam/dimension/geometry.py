"""The shape of neighbourhoods, from their distances and their Gram matrices.

A neighbourhood's Gram matrix holds the products of the offsets from a point to its neighbours. It
fixes every distance and angle, and its size does not depend on the number of features.
"""

import numpy as np

# Distances this close are one distance, rounded differently in float32.
_TIE_TOLERANCE = 1e-6


def log_ratio_sums(distances: np.ndarray) -> np.ndarray:
    """S for each point: with T_j its j-th distance, the sum over j < k of ln(T_k / T_j)."""
    return np.log(distances[:, -1:] / distances[:, :-1]).sum(axis=1)


def tied_share(distances: np.ndarray) -> float:
    """The share of neighbours that are exactly as far away as the one before."""
    return float(np.mean(distances[:, 1:] <= distances[:, :-1] * (1 + _TIE_TOLERANCE)))


def centred(grams: np.ndarray) -> np.ndarray:
    """The same points' products about their own mean."""
    means = grams.mean(axis=2, keepdims=True)
    return grams - means - means.swapaxes(1, 2) + means.mean(axis=1, keepdims=True)


def squared_lengths(grams: np.ndarray) -> np.ndarray:
    return np.maximum(np.diagonal(grams, axis1=1, axis2=2), 0)


def pairs(matrices: np.ndarray) -> np.ndarray:
    """Each symmetric matrix's entries above the diagonal."""
    first, second = np.triu_indices(matrices.shape[1], 1)
    return matrices[:, first, second]


def length_products(grams: np.ndarray) -> np.ndarray:
    """|a| |b| for each pair of vectors, in the order of `pairs`."""
    lengths = np.sqrt(squared_lengths(grams))
    return pairs(lengths[:, :, None] * lengths[:, None, :])
