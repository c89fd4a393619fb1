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
    is_chosen = np.zeros(len(labels), bool)
    is_chosen[by_class[(2 * np.arange(count) + 1) * len(labels) // max(1, 2 * count)]] = True
    return np.flatnonzero(is_chosen), np.flatnonzero(~is_chosen)
