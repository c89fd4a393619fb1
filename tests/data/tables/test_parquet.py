"""Parquet as pandas and Spark write it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from idsam.common.errors import InputError
from tests.data.tables.samples import features, fit, read

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": RNG.normal(size=36), "site": RNG.integers(1, 4, 36)})
FRAME["label"] = np.repeat(["a", "b"], 18)


def test_a_category_of_integers_stays_one():
    FRAME.astype({"site": "category"}).to_parquet("x.parquet")
    assert fit(read("x.parquet")).categories == [["site", "1", "2", "3"]]


def in_parts(folder):
    Path(folder, "_delta_log").mkdir(parents=True)
    FRAME[["x"]].to_parquet(f"{folder}/_delta_log/checkpoint.parquet")
    Path(folder, "_SUCCESS").touch()
    for part in range(12):
        rows = FRAME[3 * part : 3 * part + 3].astype({"site": float if part else int})
        rows.to_parquet(f"{folder}/part-{part}.snappy.parquet")


def by_label(folder):
    FRAME.to_parquet(folder, partition_cols=["label"])


@pytest.mark.parametrize("save", [in_parts, by_label])
@pytest.mark.parametrize("folder", ["set", "set.parquet"])
def test_a_folder_is_one_table(save, folder):
    save(folder)
    split = read(folder, labels="label")
    np.testing.assert_array_equal(features(split), FRAME[["site", "x"]])
    assert split.labels.tolist() == FRAME["label"].tolist()


@pytest.mark.parametrize(
    "name, other, cause",
    [("test-0", FRAME, "different splits"), ("train-1", FRAME[["x"]], "other columns")],
)
def test_a_folder_of_several_tables_is_refused(name, other, cause):
    Path("set").mkdir()
    FRAME.to_parquet("set/train-0.parquet")
    other.to_parquet(f"set/{name}.parquet")
    with pytest.raises(InputError, match=cause):
        read("set")
