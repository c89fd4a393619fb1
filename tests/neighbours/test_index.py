"""A prepared reference, and scikit-learn's graph."""

import logging
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import manifold, neighbors, pipeline
from sklearn.utils.estimator_checks import check_estimator

import idsam
from idsam.neighbours.cpu import search  # noqa: F401  Once it is imported, less work repays it.
from tests.neighbours.hard_cases import all_distances, low_rank

RNG = np.random.default_rng(0)
PATHS = {
    "Search by products": RNG.normal(size=(60, 20)),
    "Tree search": RNG.normal(size=(30_000, 2)),
    "Dense search": RNG.normal(size=(4000, 40)).astype(np.float32),
    "Pruned search": (128 + 10 * low_rank(RNG, (6000, 400))).clip(1, 255).astype(np.uint8),
}


def assert_exact(found, queries, reference, metric="euclidean"):
    true = all_distances(queries, reference, metric)
    indices = np.argsort(true, kind="stable")[:, : found[1].shape[1]]
    np.testing.assert_array_equal(found[1], indices)
    distances = np.take_along_axis(true, indices, 1)
    expected = distances**2 / 2 if metric == "cosine" else distances
    np.testing.assert_allclose(found[0], expected, rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("path", PATHS)
def test_an_index_is_prepared_once_and_answers_any_queries(path, metric, caplog):
    caplog.set_level(logging.DEBUG, "idsam")
    queries, reference = np.split(PATHS[path], [20])
    index = idsam.Index(reference, metric)
    assert_exact(index.search(queries, 5), queries, reference, metric)
    assert_exact(index.search(queries[3], 30), queries[3:4], reference, metric)
    unlike = queries * -1000.5  # Of another type, and far from all that the index has seen.
    assert_exact(index.search(unlike, 1), unlike, reference, metric)
    assert caplog.text.count(path) == (3 if "products" in path else 1)


def test_an_index_outlives_changes_to_its_array_and_pickling():
    queries, reference = np.split(PATHS["Dense search"], [20])
    changed = reference.copy()
    index = idsam.Index(changed)
    changed[:] = 0
    for each in (index, pickle.loads(pickle.dumps(index))):
        assert_exact(each.search(queries, 3), queries, reference)


def test_threads_share_an_index():
    queries, reference = np.split(PATHS["Dense search"], [40])
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(idsam.Index(reference).search, queries))
    assert_exact([np.vstack(each) for each in zip(*answers, strict=True)], queries, reference)


def test_an_index_matches_columns_by_name():
    frame = pd.DataFrame(RNG.normal(size=(30, 3)), columns=["a", "b", "c"])
    index = idsam.Index(frame)
    assert index.search(frame[["c", "a", "b"]], 1)[1].ravel().tolist() == list(range(30))
    assert index.search(frame.loc[7, ["c", "a", "b"]], 1)[1].tolist() == [[7]]


@pytest.mark.parametrize(
    ("queries", "k", "message"),
    [
        (np.ones((2, 4)), 1, "same features"),
        ([[0, np.nan, 0]], 1, "Row 0 of the data holds a NaN"),
        ([[0, 1e200, 0]], 1, "Rescale"),
        (np.ones((2, 3)), 4, "k=4 needs at least 4 points in the reference"),
    ],
)
def test_an_index_names_what_it_refuses(queries, k, message):
    with pytest.raises(idsam.InputError, match=message):
        idsam.Index(np.eye(3)).search(queries, k)


@pytest.mark.parametrize("shape", [(12,), (3, 4), (3, 4, 1)])
def test_one_row_alone_is_a_query(shape):
    reference = RNG.normal(size=(30, *shape))
    for row in (reference[7], reference[7].ravel().tolist()):
        assert idsam.knn(row, 1, reference=reference)[1].tolist() == [[7]]


def test_a_vector_is_many_rows_where_the_reference_has_one_feature():
    assert idsam.knn([0.9, 4.2], 1, reference=[0, 1, 4])[1].tolist() == [[1], [2]]


@pytest.mark.parametrize("points", [np.ones((50, 3)), np.ones((2, 3), int), [0.5, 1, 2]])
def test_points_in_the_place_of_indices_get_advice(points):
    with pytest.raises(idsam.InputError, match="reference=x"):
        idsam.knn(np.eye(3), 1, queries=points)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_graph_is_scikit_learns(mode, metric):
    x, new = RNG.normal(size=(2, 80, 6))
    options = {"n_neighbors": 4, "mode": mode, "metric": metric}
    ours, theirs = (
        idsam.KNeighborsTransformer(**options),
        neighbors.KNeighborsTransformer(**options),
    )
    pairs = [(ours.fit_transform(x), theirs.fit_transform(x))]
    for found, expected in [*pairs, (ours.transform(new), theirs.transform(new))]:
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_array_equal(found.indptr, expected.indptr)
        np.testing.assert_allclose(found.data, expected.data, atol=1e-7)


def test_isomap_takes_the_graph():
    x = RNG.normal(size=(100, 4))
    isomap = manifold.Isomap(n_neighbors=8, metric="precomputed")
    ours = pipeline.make_pipeline(idsam.KNeighborsTransformer(8), isomap).fit_transform(x)
    np.testing.assert_allclose(ours, manifold.Isomap(n_neighbors=8).fit_transform(x), atol=1e-7)


def test_the_transformer_passes_scikit_learns_checks():
    results = check_estimator(idsam.KNeighborsTransformer(), on_skip=None, on_fail=None)
    assert [
        (each["check_name"], each["exception"]) for each in results if each["status"] == "failed"
    ] == []
