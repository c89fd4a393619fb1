"""Data made to break the kernel's bound, and a float64 brute force to check the search by.

python -m tests.neighbours.hard_cases QUERIES [SEED]
"""

import itertools
import sys

import numpy as np
from scipy.spatial.distance import cdist

import idsam


def gaussian(rng, shape):
    return rng.normal(size=shape)


def low_rank(rng, shape):
    rank = rng.integers(1, 6)
    return rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1]))


def one_large_feature(rng, shape):
    x = rng.normal(size=shape)
    x[:, rng.integers(shape[1])] *= 10.0 ** rng.integers(1, 8)
    return x


def saturating(rng, shape):
    """Rows that lie on one line through the middle, so their codes' products are the largest."""
    signs = rng.choice([-1.0, 1.0], shape[1]) * (
        np.arange(shape[1]) < rng.choice([2, 4, 64, 10**6])
    )
    return rng.choice([-1, 1], (shape[0], 1)) * signs + 0.003 * rng.normal(size=shape)


def rounding_errors_that_add_up(rng, shape):
    """Just either side of halfway between two codes, so near rows round far apart."""
    middles = rng.integers(-3, 3, (8, shape[1]))[rng.integers(8, size=shape[0])] + 0.5
    x = middles + rng.choice([-1, 1], (shape[0], 1)) * 0.01 * rng.random(shape)
    x[:, 0] = rng.choice([90, 127])
    return np.vstack([x, -x])[rng.permutation(2 * shape[0])[: shape[0]]]


def near_ties(rng, shape):
    x = rng.integers(0, 3, shape) * (np.arange(shape[1]) < 6)
    return x + 10.0 ** rng.integers(-12, -4) * rng.normal(size=shape)


def copies(rng, shape):
    distinct = rng.normal(size=(shape[0] // rng.integers(2, 12) + 1, shape[1]))
    return distinct[rng.integers(len(distinct), size=shape[0])]


def lengths_of_every_size(rng, shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-18, 18, (shape[0], 1))


def tight_clusters(rng, shape):
    centres = rng.normal(size=(50, shape[1]))[rng.integers(50, size=shape[0])]
    return centres + 10.0 ** rng.integers(-6, -1) * rng.normal(size=shape)


def heavy_tails(rng, shape):
    return rng.standard_cauchy(shape)


def far_from_zero(rng, shape):
    return rng.normal(size=shape) + 10.0 ** rng.integers(2, 6)


KINDS = (
    *(gaussian, low_rank, one_large_feature, saturating, rounding_errors_that_add_up, near_ties),
    *(copies, lengths_of_every_size, tight_clusters, heavy_tails, far_from_zero),
)


def draw(rng, kind, dtype):
    """The arguments of a search."""
    count, features = rng.integers(40, 400), int(2 ** rng.uniform(1, 8.3))
    x = kind(rng, (count, features))
    if dtype == np.uint8:
        x = (128 + 127 * np.tanh(x / (np.median(abs(x)) or 1) / 2)).astype(dtype)
    else:
        widest = 18 if dtype == np.float32 else 110
        x = x * 10.0 ** (rng.integers(-widest, widest) * rng.integers(2))
        x = x.clip(-np.finfo(dtype).max, np.finfo(dtype).max).astype(dtype)
    options = {"metric": rng.choice(["euclidean", "cosine"], p=[0.7, 0.3])}
    options["block_size"] = rng.choice([None, 16, 100])
    if options["metric"] == "cosine":
        x[~x.any(axis=1)] = 1
    if rng.random() < 0.3:
        x, options["reference"] = x[: count // 3], x[count // 3 :]
    return x, int(2 ** rng.uniform(0, 4.5)), options


def all_distances(x, reference, metric):
    sides = [np.float64(each) for each in (x, x if reference is None else reference)]
    if metric == "cosine":
        sides = [each / abs(each).max(axis=1, keepdims=True) for each in sides]
        sides = [each / np.linalg.norm(each, axis=1, keepdims=True) for each in sides]
    distances = cdist(*sides)
    if reference is None:
        np.fill_diagonal(distances, np.inf)
    return distances


def check(seed, paths, dtypes=(np.float32, np.float64, np.uint8)):
    """Returns the number of queries. Orders may differ only where float64 cannot tell."""
    rng = np.random.default_rng(seed)
    x, k, options = draw(rng, KINDS[seed % len(KINDS)], dtypes[seed % len(dtypes)])
    true = all_distances(x, options.get("reference"), options["metric"])
    is_cosine, answers = options["metric"] == "cosine", []
    close = {"rtol": 1e-13, "atol": 1e-14 * is_cosine, "err_msg": f"Seed {seed}"}
    for path in paths:
        distances, indices = idsam.knn(x, k, path=path, **options)
        lengths = np.sqrt(2 * distances) if is_cosine else distances
        np.testing.assert_allclose(lengths, np.sort(true)[:, :k], **close)
        np.testing.assert_allclose(lengths, np.take_along_axis(true, indices, 1), **close)
        # Two squares that differ in their last digit can have one root, so those are no tie.
        rows = options.get("reference", x)[indices]
        is_tie = (rows[:, 1:] == rows[:, :-1]).all(axis=2)
        is_tie |= (np.diff(distances) == 0) & (x.dtype == np.uint8)
        assert (np.diff(distances) >= 0).all() and (np.diff(indices)[is_tie] > 0).all(), seed
        assert (np.diff(np.sort(indices)) > 0).all(), f"Seed {seed}"
        answers.append(indices)
    assert all(np.array_equal(each, answers[0]) for each in answers), f"Seed {seed}"
    return len(x)


if __name__ == "__main__":
    wanted, done = int(sys.argv[1]), 0
    for seed in itertools.count(int(sys.argv[2]) if len(sys.argv) > 2 else 0):
        if (done := done + check(seed, ("dense", "pruned", "products"))) >= wanted:
            print(f"{done:,} queries were exact on each path, up to seed {seed}.")
            break
