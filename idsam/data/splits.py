"""Seeded, stratified choices of rows."""

import numpy as np


def stratified_split(
    labels: np.ndarray, count: int, seed: int | list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """`count` positions in which each class has its share, and the rest. Both are sorted."""
    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    # Even steps through the rows, class by class, give each class its share to within one row.
    # Each lands in the middle of its stretch, which is an odd number of half stretches in.
    half_stretches = np.arange(1, 2 * count, 2)
    middles = half_stretches * len(labels) // (2 * count)
    is_chosen = np.zeros(len(labels), bool)
    is_chosen[by_class[middles]] = True
    return np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)
