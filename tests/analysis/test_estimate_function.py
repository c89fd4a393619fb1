import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import idsam
from tests.dimension.shapes import patch

FRAME = pd.DataFrame(patch(120, 3, 4) * [1, 10, 100, 1000], columns=list("abcd")).assign(
    kind=["x", "y"] * 60
)


def test_one_table_has_one_answer_from_the_command_a_path_and_a_frame(command):
    FRAME.to_parquet("table.parquet")
    flags = "--k=5,10", "--methods=phd", "--labels=kind", "--per-class", "--ignore=d"
    printed = json.loads(command("estimate", "table.parquet", "--json", *flags)[1])
    options = {"k": [5, 10], "methods": "phd", "labels": "kind", "per_class": True, "ignore": "d"}
    for source in (Path("table.parquet"), FRAME):
        report = idsam.estimate(source, **options)
        assert [field.name for field in dataclasses.fields(report)] == list(printed)
        assert json.loads(json.dumps(report.as_json())) == printed
    numbers = FRAME[list("abc")].to_numpy()
    expected = idsam.intrinsic_dimension(numbers / numbers.std(axis=0), 10).value
    assert (report.estimates[1].mle, report.scale) == (
        pytest.approx(expected, rel=1e-4),
        "standard",
    )


def test_an_array_is_measured_as_it_is_and_files_are_written():
    x = patch(120, 3, 4)
    report = idsam.estimate(x, k=7, local="local.csv")
    expected = idsam.intrinsic_dimension(x, 7)
    assert [row.mle for row in report.estimates] == [expected.value]
    np.testing.assert_allclose(pd.read_csv("local.csv")["local_dimension"], expected.local)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"lables": "kind"}, "'lables'; choose one of"), ({"labels": [0, 1]}, "dimension_by_class")],
)
def test_a_wrong_keyword_is_refused(options, message):
    with pytest.raises(idsam.InputError, match=message):
        idsam.estimate(FRAME, **options)
