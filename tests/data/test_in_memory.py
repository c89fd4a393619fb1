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
    with pytest.raises(InputError, match=r"[Rr]ow 7 .*holds a NaN"):
        idsam.intrinsic_dimension(GAPS[gap](), 5)


@pytest.mark.parametrize("gap", GAPS)
def test_training_fills_a_missing_value(gap):
    split = from_memory(GAPS[gap](), None, ReadOptions(with_labels=False)).train
    assert fit(split).features(split.examples, "x").num_filled == 1


FORMS = {
    "frame": lambda frame, name: frame,
    "arrow": lambda frame, name: pa.table(frame),
    "file": lambda frame, name: written_by("to_csv", f"{name}.csv", frame),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_same_points_in_every_form(form, caplog):
    towns = np.array(["Oslo", "Rome", "Bern"] * 10)
    frame = NAMED.reset_index().assign(town=towns, label=[0, 1] * 15, ID=POINTS[:, 0] / 3)
    points = np.column_stack([POINTS, POINTS[:, 0] / 3, towns[:, None] == np.unique(towns)])
    distances, _ = idsam.knn(FORMS[form](frame, "x"), 3)
    np.testing.assert_allclose(distances, brute_force(points, 3)[0], rtol=1e-6)
    assert "left out 'index' (an index or identifier); 'label' (the labels)" in caplog.text


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("reference_form", FORMS)
def test_two_tables_are_matched_by_name(form, reference_form):
    towns = np.array(["Oslo", "Rome", "Bern"] * 10)
    frame, points = NAMED.assign(town=towns), np.c_[POINTS, towns[:, None] == np.unique(towns)]
    # Two rows have only some of the categories.
    x = FORMS[form](frame[["d", "town", "a", "c", "b"]][:2], "x")
    distances, _ = idsam.knn(x, 3, reference=FORMS[reference_form](frame[2:], "reference"))
    expected = np.sort(np.linalg.norm(points[:2, None] - points[2:], axis=2))[:, :3]
    np.testing.assert_allclose(distances, expected, rtol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_and_an_array_are_matched_by_place(form):
    table = FORMS[form](NAMED.set_axis(list("zyxw"), axis=1), "x")
    assert not idsam.knn(table, 1, reference=POINTS)[0].any()
    assert not idsam.knn(POINTS, 1, reference=table)[0].any()


def test_each_class_is_matched_with_the_reference_by_name():
    labels, x, reference = [0, 1] * 5, NAMED[:10], NAMED[10:]
    expected = idsam.dimension_by_class(POINTS[:10], labels, 5, reference=POINTS[10:])
    found = idsam.dimension_by_class(x[list("dcba")], labels, 5, reference=reference)
    assert [each.value for each in found.values()] == [each.value for each in expected.values()]


def test_two_tables_with_other_columns_are_refused():
    with pytest.raises(InputError, match=r"lacks 1 column .*'d'"):
        idsam.knn(NAMED.rename(columns={"d": "e"}), 3, reference=NAMED)
    with pytest.raises(InputError, match="that the reference lacks: 'e'"):
        idsam.knn(NAMED.assign(e=POINTS[:, 0] / 7), 3, reference=NAMED)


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
