"""`idsam estimate` with other estimators, metrics and references, and on awkward data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idsam
from idsam.dimension.estimators import METHODS
from tests.dimension.shapes import patch
from tests.helpers import stripes, write_folder

X = patch(120, 3, 5)


@pytest.fixture
def findings(command):
    np.save("x.npy", X)
    return lambda *arguments: json.loads(command("estimate", *arguments, "--json")[1])


def test_the_answer_leads_with_its_scale(command, findings):
    expected, found = idsam.intrinsic_dimension(X, method="calibrated"), findings("x.npy")
    assert (found["calibrated"], *found["calibrated_interval"]) == (
        expected.value,
        *expected.interval,
    )
    assert (found["tied_share"], found["fill_values"]) == (None, [])
    assert found["holds_between"] == list(expected.holds_between)
    assert [each["value"] for each in found["scales"]] == [each.value for each in expected.scales]
    [line] = (each for each in command("estimate", "x.npy")[1].splitlines() if "dimension:" in each)
    assert line.startswith(f"Intrinsic dimension: {expected.value:.2f} (")
    assert f"at distances of {expected.holds_between[0]:.4g}" in line


def test_where_no_scales_agree_it_gives_their_range_and_no_interval(command, findings):
    arguments = ["mnist5k", "--max-samples=1000", "--methods=calibrated"]
    found = findings(*arguments)
    values = [each["value"] for each in found["scales"]]
    out = command("estimate", *arguments)[1]
    assert (
        out.count(f"no single value; the scales give {min(values):.1f} to {max(values):.1f}") == 2
    )
    assert f"{found['calibrated_interval'][1]:.2f})" not in out
    assert found["reason"] in " ".join(out.split())
    assert f"mle = {found['estimates'][-1]['mle']:.2f} (" in " ".join(out.split())


def test_token_states_are_asked_about_and_then_measured(command, findings):
    states = (patch(120, 3, 40) - 0.5).reshape(30, 4, 40)
    padded = np.pad(states, [(0, 0), (0, 2), (0, 0)])
    np.savez("states.npz", x=padded, y=np.arange(30) % 2)
    status, _, err = command("estimate", "states.npz")
    assert (status, "tokens" in err, "pooled" in err) == (1, True, True)
    for layout, points in (("tokens", states.reshape(120, 40)), ("pooled", states.mean(axis=1))):
        row = findings("states.npz", f"--layout={layout}", "--metric=cosine")["estimates"][-1]
        assert row["mle"] == pytest.approx(idsam.intrinsic_dimension(points, metric="cosine").value)
        assert "Dropout" not in command("estimate", "states.npz", f"--layout={layout}")[1]
    found = findings("states.npz", "--layout=tokens", "--per-class")
    expected = idsam.intrinsic_dimension(states[1::2].reshape(60, 40)).value
    assert (found["classes"][1]["mle"], found["estimates"][1]["p_prime"]) == (expected, None)
    for pictures in (np.abs(states), states.reshape(30, 10, 16)):
        np.save("pictures.npy", pictures)
        assert findings("pictures.npy")["shape"] == [*pictures.shape[1:], 1]


def test_a_set_too_small_to_calibrate_gets_the_rest(command, findings):
    np.save("few.npy", X[:12])
    found = findings("few.npy", "--methods=all")
    assert found["calibrated"] is None
    assert {row["method"] for row in found["methods"]} == set(METHODS) - {"calibrated", "phd"}
    assert command("estimate", "few.npy")[0] == 0


def test_methods_side_by_side_with_their_local_values(findings):
    found = findings("x.npy", "--methods=ess,twonn,tle", "--k=5,12", "--local=local.csv")
    local = pd.read_csv("local.csv")
    assert list(local) == [
        *("example", "local_dimension", "ess", "tle"),
        *("calibrated", "part", "neighbour_distance"),
    ]
    assert [row["k"] for row in found["methods"]] == [12, 2, 12]
    for row in found["methods"]:
        assert row["value"] == idsam.intrinsic_dimension(X, 12, row["method"]).value
    np.testing.assert_allclose(local["tle"], idsam.intrinsic_dimension(X, 12, "tle").local)


def test_the_metric_reaches_every_result_and_gives_no_p_prime(command, findings):
    np.save("y.npy", np.arange(120) % 2)
    plain = findings("x.npy")["estimates"][-1]
    found = findings("x.npy", "--metric=cosine", "--labels=y.npy", "--per-class")
    row = found["estimates"][-1]
    assert row["mle"] == idsam.intrinsic_dimension(X, metric="cosine").value != plain["mle"]
    assert row["p_prime"] is None is not plain["p_prime"]
    assert found["classes"][1]["mle"] == idsam.intrinsic_dimension(X[1::2], metric="cosine").value
    assert "only from Euclidean" in command("estimate", "x.npy", "--metric=cosine")[1]


def test_a_few_rows_against_a_reference(command, findings):
    np.save("few.npy", X[:4] + 0.01)
    row = findings("few.npy", "--reference=x.npy")["estimates"][-1]
    assert row["mle"] == idsam.intrinsic_dimension(X[:4] + 0.01, reference=X).value
    status, out, _ = command("estimate", "few.npy", "--reference=x.npy", "--plot=id.png")
    assert (status, "reference's 120 distinct rows" in out) == (0, True)


def test_a_reference_table_is_matched_by_name_and_scaled_as_the_data_is(findings):
    data, reference = X[:50], 30 * X[50:]
    pd.DataFrame(data, columns=list("abcde")).to_csv("data.csv", index=False)
    pd.DataFrame(reference[:, ::-1], columns=list("edcba")).to_csv("other.csv", index=False)
    expected = idsam.intrinsic_dimension(data / data.std(0), reference=reference / data.std(0))
    row = findings("data.csv", "--reference=other.csv")["estimates"][-1]
    assert row["mle"] == pytest.approx(expected.value, rel=1e-4)


def test_reference_pictures_are_brought_to_the_size_of_the_data(findings):
    write_folder(Path("small"), stripes(6)[0], ["a"] * 6)
    write_folder(Path("large"), stripes(8, seed=1, side=16)[0], ["a"] * 8)
    found = findings("small", "--reference=large")
    assert (found["shape"], found["num_reference"]) == ([8, 8, 3], 8)


def test_ties_are_named(command, findings):
    np.save("ratings.npy", np.random.default_rng(0).integers(1, 8, (3000, 4)))
    _, out, err = command("estimate", "ratings.npy")
    assert "are ties" in out
    assert "Use the method calibrated" in err
    assert findings("ratings.npy")["calibrated"] == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize(("source", "column"), [("gaps.npy", "column3"), ("gaps.csv", "c")])
def test_a_fill_value_is_not_measured(findings, source, column):
    x = X.copy()
    x[:36, 2] = -9999
    np.save("gaps.npy", x)
    pd.DataFrame(x, columns=list("abcde")).to_csv("gaps.csv", index=False)
    assert findings(source)["fill_values"] == [
        {"value": -9999, "num_cells": 36, "columns": [column]}
    ]
    assert findings(source)["num_filled"] == 36
    assert findings(source, "--missing=nan")["fill_values"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods=ess,pca"], "local_pca"),
        (["--methods=ess", "--k=2"], "ess needs a whole number, at least 3"),
        (["--metric=l1"], "euclidean, cosine"),
        (["--metric=cosine"], "Row 0 of the data is all zeros"),
        (["--reference=wide.npy"], "Give both the same features"),
        (["--reference=gone.npy"], "does not exist"),
        (["--reference=wide.npy", "--per-class"], "Choose one"),
        (["--reference=wide.npy", "--local=wide.npy"], "is the data itself"),
        (["--ignore=a"], "--ignore names columns of a table"),
    ],
)
def test_a_mistake_gets_one_message(command, arguments, message):
    np.save("x.npy", X - X[0])
    np.save("wide.npy", np.eye(30))
    status, out, err = command("estimate", "x.npy", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
