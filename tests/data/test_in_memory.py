"""Data as a Python caller holds it."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

import idsam
from idsam.common.errors import InputError
from idsam.data.dataset import ReadOptions
from idsam.data.readers.memory import from_memory
from tests.data.tables.forms import FRAME, ROWS, written_by
from tests.data.tables.samples import assert_holds, fit
from tests.helpers import brute_force

# Exact in bfloat16 too.
POINTS = np.random.default_rng(0).integers(-120, 120, (30, 4)) / 4
NAMED = pd.DataFrame(POINTS, columns=list("abcd"))


def tensor():
    return pytest.importorskip("torch").tensor(POINTS)


def saved():
    np.save("x.npy", POINTS)
    return "x.npy"


HOLDERS = {
    "torch in bfloat16": lambda: tensor().bfloat16(),
    "torch with gradients": lambda: tensor().requires_grad_() * 1,
    "torch rows": lambda: list(tensor().requires_grad_()),
    "sparse torch": lambda: tensor().to_sparse(),
    "jax in bfloat16": lambda: jnp.asarray(POINTS, jnp.bfloat16),
    "nullable frame": NAMED.convert_dtypes,
    "arrow-backed frame": lambda: NAMED.convert_dtypes(dtype_backend="pyarrow"),
    "frame of objects": lambda: NAMED.astype(object),
    "arrow table": lambda: pa.table(NAMED),
    "series of vectors": lambda: pd.Series(list(POINTS)),
    "objects": lambda: POINTS.astype(object),
    "nothing masked": lambda: np.ma.masked_invalid(POINTS),
    "sparse matrix": lambda: scipy.sparse.csc_matrix(POINTS),
    "sparse array": lambda: scipy.sparse.coo_array(POINTS),
    "array's path": saved,
    "table's path": lambda: written_by("to_csv", "x.csv", NAMED),
}


# Only the slow checks have PyTorch.
@pytest.mark.parametrize(
    "holder",
    [pytest.param(name, marks=[pytest.mark.slow] if "torch" in name else []) for name in HOLDERS],
)
def test_every_holder_gives_the_same_distances(holder):
    distances, _ = idsam.knn(HOLDERS[holder](), 3)
    np.testing.assert_allclose(distances, brute_force(POINTS, 3)[0], rtol=1e-6)


def with_gap(marker):
    values = POINTS.astype(object)
    values[7, 2] = marker
    return values


GAPS = {
    "masked": lambda: np.ma.masked_equal(with_gap(-9999).astype(float), -9999),
    "masked rows": lambda: list(np.ma.masked_equal(with_gap(-9999).astype(int), -9999)),
    "None": lambda: with_gap(None).tolist(),
    "NA": lambda: with_gap(pd.NA),
    "nullable frame": lambda: pd.DataFrame(with_gap(np.nan).astype(float)).convert_dtypes(),
    "arrow table": lambda: pa.table(pd.DataFrame(with_gap(np.nan).astype(float))),
    "sparse": lambda: scipy.sparse.csr_array(with_gap(np.nan).astype(float)),
}


@pytest.mark.parametrize("gap", GAPS)
def test_a_missing_value_is_never_measured(gap):
    with pytest.raises(InputError, match=r"Row 7 .*holds a NaN"):
        idsam.intrinsic_dimension(GAPS[gap](), 5)


@pytest.mark.parametrize("gap", GAPS)
def test_training_fills_a_missing_value(gap):
    split = from_memory(GAPS[gap](), None, ReadOptions(with_labels=False)).train
    assert fit(split).features(split.examples, "x").num_filled == 1


def test_a_frames_text_and_identifiers_are_named():
    with pytest.raises(InputError, match="column 'town'"):
        idsam.knn(NAMED.assign(town="Oslo"), 3)
    with pytest.raises(InputError, match="'index' looks like an identifier"):
        idsam.knn(NAMED.reset_index(), 3)
    idsam.knn(NAMED.assign(ID=np.arange(len(NAMED)) / 3), 3)  # Such as an inner diameter.


@pytest.mark.parametrize(
    "x, y",
    [
        (FRAME, "outcome"),
        (FRAME, FRAME["outcome"]),
        (FRAME, FRAME[["outcome"]]),
        (FRAME.convert_dtypes(), "outcome"),
        (pa.table(FRAME), "outcome"),
        (FRAME.drop(columns="outcome"), list(FRAME["outcome"])),
        (FRAME.drop(columns="outcome").set_index("id"), FRAME["outcome"].astype("category")),
    ],
)
def test_a_frames_labels_are_never_among_its_features(x, y):
    assert_holds(from_memory(x, y, ReadOptions()).train, ROWS)


def test_an_arrays_labels_must_all_be_there():
    labels = pd.Series([1, 2, None] * 10, dtype="Int64")
    with pytest.raises(InputError, match="label of row 2"):
        from_memory(POINTS, labels, ReadOptions())
    with pytest.raises(InputError, match="30 examples"):
        from_memory(POINTS, [1, 2], ReadOptions())
