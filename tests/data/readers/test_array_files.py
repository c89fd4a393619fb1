"""Embeddings in files, and which labels go with which split."""

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse

from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions
from idsam.data.readers import sources

X = np.random.default_rng(0).integers(0, 100, (40, 6))
FINE, COARSE = np.arange(40) % 10, np.arange(40) % 10 // 5


@pytest.mark.parametrize("dtype", [np.float16, jnp.bfloat16, np.float32, np.int8])
def test_safetensors(dtype):
    safetensors.numpy.save_file({"embeddings": X.astype(dtype), "labels": FINE}, "x.safetensors")
    split = sources.read("x.safetensors", ReadOptions()).train
    np.testing.assert_array_equal(split.examples, X)
    np.testing.assert_array_equal(split.labels, FINE)


def test_a_sparse_matrix_as_scipy_saves_it():
    scipy.sparse.save_npz("x.npz", scipy.sparse.csc_array(X))
    np.save("y.npy", FINE)
    split = sources.read("x.npz", ReadOptions(labels="y.npy")).train
    np.testing.assert_array_equal(split.examples[np.arange(40)], X)
    np.testing.assert_array_equal(split.labels, FINE)


def labels_of_the_test_split(arrays, **options):
    np.savez("x.npz", x_train=X, x_test=X, **arrays)
    return sources.read("x.npz", ReadOptions(**options)).test.labels.tolist()


@pytest.mark.parametrize(
    "train, test",
    [("y_coarse", "y_test_coarse"), ("y_coarse", "y_coarse_test"), ("coarse_train", "coarse_test")],
)
def test_chosen_labels_find_their_counterpart(train, test):
    arrays = {"y_train": FINE, "y_test": FINE, train: COARSE, test: COARSE}
    assert labels_of_the_test_split(arrays, labels=train) == COARSE.tolist()


@pytest.mark.parametrize("usual", [{}, {"y_train": FINE}])
def test_coarse_labels_are_not_scored_against_fine_ones(usual):
    arrays = {"y_coarse": COARSE, "y_test": FINE, "other": COARSE} | usual
    with pytest.raises(InputError, match=r"y_coarse.*y_test.*data\.test_labels"):
        labels_of_the_test_split(arrays, labels="y_coarse")
    chosen = labels_of_the_test_split(arrays, labels="y_coarse", test_labels="other")
    assert chosen == COARSE.tolist()


def test_the_usual_labels_may_have_an_unusual_name():
    assert (
        labels_of_the_test_split({"digit": FINE, "y_test": FINE}, labels="digit") == FINE.tolist()
    )
