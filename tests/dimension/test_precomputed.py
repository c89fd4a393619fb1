import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import pairwise_distances

import idsam
from idsam.dimension.estimators import METHODS
from tests.dimension.shapes import patch

X = np.sin(2 * patch(150, 3, 8))
DISTANCES = cdist(X, X)


def from_distances(distances, method="mle", **options):
    return idsam.intrinsic_dimension(distances, method=method, metric="precomputed", **options)


@pytest.mark.parametrize("method", METHODS)
def test_distances_give_what_their_points_give(method):
    result, expected = from_distances(DISTANCES, method), idsam.intrinsic_dimension(X, 20, method)
    assert result.value == pytest.approx(expected.value, rel=1e-3)
    np.testing.assert_allclose(result.local, expected.local, rtol=1e-3)


def test_copies_samples_and_anchors_are_as_for_points():
    x = np.concatenate([X, X[:30]])
    options = {"max_samples": 120, "repeats": 2, "anchors": 50}
    result = from_distances(pairwise_distances(x.astype(np.float32), metric="minkowski"), **options)
    expected = idsam.intrinsic_dimension(x, **options)
    assert result.num_duplicates == expected.num_duplicates > 0
    np.testing.assert_allclose(result.local, expected.local, rtol=1e-4)


def test_distances_of_no_flat_space_get_the_methods_that_need_no_angles(command):
    blocks = cdist(patch(150, 3, 3), patch(150, 3, 3), "cityblock")
    assert from_distances(blocks, "twonn").value == pytest.approx(3, rel=0.2)
    with pytest.raises(idsam.InputError, match="no points in a flat space"):
        from_distances(blocks, "calibrated")
    np.save("d.npy", blocks)
    assert "by mle at k=20" in command("estimate", "d.npy", "--metric=precomputed")[1]


def test_a_table_of_distances_is_not_scaled(command):
    pd.DataFrame(DISTANCES).add_prefix("to_").to_csv("d.csv", index=False)
    found = json.loads(command("estimate", "d.csv", "--metric=precomputed", "--json")[1])
    row = found["estimates"][-1]
    assert (row["mle"], row["p_prime"]) == (pytest.approx(idsam.intrinsic_dimension(X).value), None)


def with_cell(value):
    distances = DISTANCES.copy()
    distances[3, 7] = distances[7, 3] = value
    return distances


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (X, r"an \(n, n\) matrix"),
        (pdist(X), "squareform"),
        (X @ X.T, "diagonal is not zero"),
        (np.triu(DISTANCES), "not symmetric"),
        (DISTANCES**2, "square roots"),
        (cdist(X, X, "cosine"), "square roots"),
        (with_cell(-1), "Row 3 holds a negative"),
        (with_cell(np.inf), "Row 3 holds a NaN or an infinity"),
        (sparse.csr_array(DISTANCES), "dense"),
        (np.zeros((30, 30)), "Only n=1 of the 30"),
    ],
)
def test_what_is_no_matrix_of_distances_is_refused(matrix, message):
    with pytest.raises(idsam.InputError, match=message):
        from_distances(matrix)
