"""Data of known dimension."""

import numpy as np


def patch(count=300, dimension=4, features=12, seed=0):
    """Uniform points on a flat piece of a larger space."""
    rng = np.random.default_rng(seed)
    basis = np.linalg.qr(rng.normal(size=(features, dimension)))[0]
    return rng.random((count, dimension)) @ basis.T
