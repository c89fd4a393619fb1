"""MATLAB, Matrix Market, HDF5 and .h5ad files give the rows that were saved, or a refusal."""

import gzip
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.io
import scipy.sparse

import idsam
from idsam.common.arrays import is_mapped, take
from idsam.common.errors import InputError
from idsam.config.fields import with_fields
from idsam.data.dataset import ReadOptions
from idsam.data.preprocessing.columns import Columns
from idsam.data.readers import hdf5, sources
from tests.helpers import ROOT

Y = np.arange(60) % 3
X = np.random.default_rng(0).poisson(1 + 4 * np.eye(3, 7)[Y]).astype(float)
WORDS = np.array(["a", "bb", "ccc"])[Y]
GENES = [f"g{n}" for n in range(7)]


def read(source, **options):
    return sources.read(source, ReadOptions(**options)).train


def values(split):
    return take(split.examples, np.arange(len(split)))


def mat(name="x.mat", **variables):
    scipy.io.savemat(name, variables, do_compression=True)
    return name


def h5(name="x.h5", compression=None, **arrays):
    with h5py.File(name, "w") as file:
        for key, array in arrays.items():
            file.create_dataset(key.replace("__", "/"), data=array, compression=compression)
    return name


def with_parts(group, matrix, names=("data", "indices", "indptr")):
    for name, part in zip(names, (matrix.data, matrix.indices, matrix.indptr), strict=True):
        group[name] = part
    return group


def mat73(x, labels):
    """As MATLAB writes it: every shape reversed, and text as numbers behind references."""
    with h5py.File("x.mat", "w", userblock_size=512) as file:
        if scipy.sparse.issparse(x):
            group = with_parts(file.create_group("X"), x, ("data", "ir", "jc"))
            group.attrs["MATLAB_sparse"] = np.uint64(x.shape[0])
        else:
            file["X"] = x.T
        cells = file.create_dataset("Y", (1, len(labels)), h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
        for row, label in enumerate(labels):
            text = file.create_dataset(f"#refs#/{row}", data=np.uint16([[ord(c)] for c in label]))
            text.attrs["MATLAB_class"] = np.bytes_("char")
            cells[0, row] = text.ref
    return "x.mat"


def mtx(name, x, labels="labels.txt"):
    scipy.io.mmwrite("plain.mtx", x)
    content = Path("plain.mtx").read_bytes()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    np.savetxt(labels, WORDS, "%s")
    return name


def ten_x():
    with h5py.File("x.h5", "w") as file:
        group = with_parts(file.create_group("matrix"), scipy.sparse.csc_array(X.T))
        group["shape"], file["labels"] = X.T.shape, WORDS.astype("S")
    return "x.h5"


def h5ad(x=X, name="x.h5ad", genes=GENES, counts=None, **obs):
    """As anndata writes it. Each column of `obs` is a category."""
    text = h5py.string_dtype()
    with h5py.File(name, "w") as file:
        if scipy.sparse.issparse(x):
            group = with_parts(file.create_group("X"), x)
            group.attrs.update({"encoding-type": f"{x.format}_matrix", "shape": x.shape})
        else:
            file["X"] = x
        if counts is not None:
            file["layers/counts"] = counts
        for frame, index in (("obs", [f"cell{n}" for n in range(x.shape[0])]), ("var", genes)):
            file.create_dataset(f"{frame}/_index", data=index, dtype=text)
            file[frame].attrs["_index"] = "_index"
        obs = obs or {"label": WORDS}
        file["obs"].attrs["column-order"] = list(obs)
        for column, cells in obs.items():
            coded = pd.Categorical(cells)
            file[f"obs/{column}/codes"] = coded.codes
            file.create_dataset(f"obs/{column}/categories", data=list(coded.categories), dtype=text)
    return name


BESIDE = {"labels": "labels.txt"}
FORMS = {
    "mat": (lambda: mat(X=X, Y=WORDS), {}),
    "mat with cells": (lambda: mat(fea=X, gnd=WORDS.astype(object)), {}),
    "sparse mat": (lambda: mat(X=scipy.sparse.csc_array(X), Y=WORDS), {}),
    "mat by columns": (lambda: mat(X=X.T, Y=WORDS), {}),
    "struct": (lambda: mat(s={"x": X, "y": WORDS}, rate=5), {}),
    "struct's field": (lambda: mat(s={"v": X, "w": WORDS}), {"key": "s.v", "labels": "s/w"}),
    "mat 7.3": (lambda: mat73(X, WORDS), {}),
    "sparse mat 7.3": (lambda: mat73(scipy.sparse.csc_array(X), WORDS), {}),
    "mtx": (lambda: mtx("x.mtx", scipy.sparse.coo_array(X)), BESIDE),
    "dense mtx": (lambda: mtx("x.mtx", X), BESIDE),
    "mtx.gz": (lambda: mtx("x.mtx.gz", scipy.sparse.coo_array(X)), BESIDE),
    "mtx as txt": (lambda: mtx("x.txt", scipy.sparse.coo_array(X)), BESIDE),
    "mtx by columns": (lambda: mtx("x.mtx", scipy.sparse.coo_array(X.T)), BESIDE),
    "h5": (lambda: h5(x=X, y=WORDS.astype(object)), {}),
    "packed h5": (lambda: h5("x.hdf5", "gzip", data=X.astype(">f4"), labels=WORDS.astype("S")), {}),
    "h5 group": (
        lambda: h5(train__data=X, train__target=WORDS.astype("S"), test__data=X[:5]),
        {"key": "/train/data"},
    ),
    "10x": (ten_x, {}),
    "h5ad": (h5ad, {}),
    "h5ad by rows": (lambda: h5ad(scipy.sparse.csr_array(X)), {}),
    "h5ad by columns": (lambda: h5ad(scipy.sparse.csc_array(X), kind=WORDS), {"labels": "kind"}),
    "h5ad's layer": (lambda: h5ad(-X, counts=X), {"key": "layers/counts"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_rows_and_labels_that_were_saved(form):
    save, options = FORMS[form]
    split = read(save(), **options)
    np.testing.assert_array_equal(values(split), X)
    assert split.labels.tolist() == WORDS.tolist()


def test_the_log_says_which_axis_holds_the_examples(caplog):
    name = mtx("matrix.mtx", scipy.sparse.coo_array(X.T))
    assert len(read(name, with_labels=False)) == 7
    assert "its 7 rows are taken as the examples" in caplog.text
    np.testing.assert_array_equal(values(read(name, with_labels=False, layout="examples_last")), X)
    assert len(read(name, with_labels=False, **BESIDE)) == 60
    Path("barcodes.tsv.gz").write_bytes(gzip.compress(b"ACGT-1\n" * 60))
    np.testing.assert_array_equal(values(read(name, with_labels=False)), X)


def test_labels_turn_pictures_and_one_hot_rows_even_if_they_are_not_asked_for():
    pictures = np.random.default_rng(0).integers(0, 256, (60, 8, 6, 3), np.uint8)
    name = mat(X=np.moveaxis(pictures, 0, -1), y=np.eye(3)[Y].T)
    assert read(name).labels.tolist() == Y.tolist()
    np.testing.assert_array_equal(values(read(name, with_labels=False)), pictures)


def test_several_candidates_are_listed():
    with pytest.raises(InputError, match=r"test/x, train/x\. Name .* --key"):
        read(h5(train__x=X, test__x=X))
    with pytest.raises(InputError, match="one of: 'X', 'layers/counts'"):
        read(h5ad(counts=X), key="counts")


def test_the_notes_of_an_h5ad_give_names_and_groups_and_leave_out_unlabelled_cells():
    donors = np.array([f"D{n // 6}" for n in range(60)])
    split = read(h5ad(label=[None, *WORDS[1:]], donor_id=donors))
    np.testing.assert_array_equal(values(split), X[1:])
    assert split.names[0] == "cell1"
    assert split.group_names[split.groups].tolist() == donors[1:].tolist()


def test_genes_are_matched_by_name():
    first, turned = h5ad(), h5ad(X[:, ::-1], "turned.h5ad", GENES[::-1])
    frame = pd.DataFrame(X, columns=GENES).iloc[:, ::-1]
    for x, reference in ((turned, first), (frame, first), (first, frame)):
        assert not idsam.knn(x, 1, reference=reference)[0].any()
    with pytest.raises(InputError, match=r"lacks 1 column.*'g0'"):
        idsam.knn(h5ad(X, "other.h5ad", ["other", *GENES[1:]]), 1, reference=first)


def test_a_model_reads_the_layer_and_the_genes_that_it_was_trained_on(command):
    fields = {"data.source": h5ad(-X, counts=X), "data.key": "layers/counts", "max_steps": 2}
    idsam.train(with_fields(idsam.load_config("table"), fields | {"dropout.keep_prob": 1}), "run")
    idsam.export("run", "model.safetensors")
    expected = idsam.predict("run", X).probabilities
    turned = h5ad(0 * X, "new.h5ad", GENES[::-1], counts=X[:, ::-1])
    for source in (turned, mat(X=X), mtx("x.mtx", scipy.sparse.coo_array(X)), h5(x=X)):
        found = idsam.predict("model.safetensors", source).probabilities
        np.testing.assert_allclose(found, expected, atol=1e-6)
    np.save("x.npy", X)
    estimates = [command("estimate", name, "--json", "--k=5")[1] for name in ("x.npy", "x.mtx")]
    assert estimates[0].replace("x.npy", "x.mtx") == estimates[1] != ""


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_a_file_that_is_cut_short_is_refused_by_name(form, share):
    save, options = FORMS[form]
    path = Path(save())
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{path.name}.* (cannot be read|is empty|has no )"):
        values(read(path, **options))


def test_positions_outside_a_sparse_matrix_are_refused():
    with h5py.File(h5ad(scipy.sparse.csr_array(X)), "r+") as file:
        file["X/indices"][3] = 10**6
    with pytest.raises(InputError, match=r"x\.h5ad \(array X\) cannot be read"):
        read("x.h5ad")


@pytest.mark.parametrize(
    "sizes, message",
    [("9 9 100000000", "100,000,000 entries, more than"), (f"{2**45} 9 1", "The limit is")],
)
def test_a_matrix_market_header_that_claims_too_much_is_refused(sizes, message):
    Path("x.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n{sizes}\n1 1 1\n")
    with pytest.raises(InputError, match=message):
        read("x.mtx")


def test_an_hdf5_array_that_was_never_written_is_refused():
    with h5py.File("x.h5", "w") as file:
        file.create_dataset("x", (10**9, 1000), "f4", chunks=True)
    with pytest.raises(InputError, match="4,000,000,000,000 bytes, but only 0"):
        read("x.h5")


def test_a_matlab_object_is_refused_with_a_remedy():
    with h5py.File(mat73(X, WORDS), "r+") as file:
        file["Y"].attrs["MATLAB_object_decode"] = 3
    with pytest.raises(InputError, match="cellstr"):
        read("x.mat")
    assert len(read("x.mat", with_labels=False)) == 60


def test_an_object_hides_no_other_variable_before_version_7_3():
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def array(matlab_class, *parts):
        return element(14, element(6, struct.pack("<II", matlab_class, 0)) + b"".join(parts))

    one_by_one = element(5, struct.pack("<ii", 1, 1))
    handle = array(13, one_by_one, element(1, b""), element(6, bytes(4)))
    string = array(17, *(element(1, word) for word in (b"y", b"MCOS", b"string")), handle)
    with Path(mat(X=X)).open("ab") as file:
        file.write(string)
    np.testing.assert_array_equal(values(read("x.mat", with_labels=False)), X)
    with pytest.raises(InputError, match="cellstr"):
        read("x.mat")


def test_a_matlab_file_that_would_not_fit_is_refused_unread(monkeypatch):
    name = mat(X=np.zeros((1000, 1000)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=4_000_000))
    monkeypatch.delattr(scipy.io, "loadmat")
    with pytest.raises(InputError, match=r"take 8\.0 MB of memory"):
        read(name)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_large_hdf5_array_stays_on_disk(compression, monkeypatch):
    monkeypatch.setattr(hdf5, "MAX_UNPACKED_IN_MEMORY", 100)
    split = read(h5("x.h5", compression, y=Y, x=X))
    assert is_mapped(split.examples)
    np.testing.assert_array_equal(values(split), X)


def test_a_sparse_file_is_never_made_dense():
    wide = scipy.sparse.eye_array(20_000, format="csr")  # 3.2 GB, were it dense.
    names = mtx("x.mtx", wide), mat(X=wide), h5ad(wide, genes=list(map(str, range(20_000))), a=[])
    tracemalloc.start()
    for name in names:
        assert take(read(name, with_labels=False).examples, np.array([7]))[0, 7] == 1
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


def test_preparing_sparse_rows_takes_little_more_than_the_result():
    rows = read(mtx("x.mtx", scipy.sparse.eye_array(4000)), with_labels=False).examples
    prepared = Columns.fit(rows, np.arange(50), "none").prepare(rows, "x")
    tracemalloc.start()
    dense = take(prepared, np.arange(4000))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert dense.trace() == dense.sum() == 4000
    assert peak < 2.5 * dense.nbytes


def test_a_table_of_numbers_is_read_without_the_slow_imports():
    np.savetxt("x.csv", X, delimiter=",")
    code = (
        f"import sys; sys.path.insert(0, {str(ROOT)!r}); import idsam.analysis.source; "
        "from idsam.data.in_memory import as_rows; as_rows('x.csv'); print(*sys.modules)"
    )
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    slow = {"jax", "sklearn", "PIL", "imagecodecs", "tifffile", "grain", "scipy", "h5py"}
    assert "pyarrow" in found.stdout.split()
    assert not slow.intersection(found.stdout.split())
