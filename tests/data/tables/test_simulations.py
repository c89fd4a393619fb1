"""Text as simulations write it: a header among comments, and a column of times."""

import gzip

import numpy as np
import pandas as pd
import pytest

from idsam.data.tables.table import IDENTIFIER, NUMBER
from tests.data.tables.samples import features, fit, read, save

X = np.random.default_rng(0).normal(size=(30, 2)).round(4)
LINES = [f" {0.2 * n:.6f} {a} {b}\n" for n, (a, b) in enumerate(X)]
BODY = "".join(LINES)
FIELDS = "#! FIELDS time d1 d2\n#! SET min_d1 -pi\n#! SET periodic\n"
TEXTS = {
    "fields": FIELDS + BODY,
    "a restart": FIELDS + "".join([*LINES[:15], FIELDS, *LINES[15:]]),
    "two marks": "## time d1 d2\n" + BODY,
    "percent signs": "% Model: a.mph\n% Nodes: 30\n% time d1 d2\n" + BODY,
    "slashes": "// time d1 d2\n" + BODY,
    "a keyword": "# Columns: time, d1, d2\n# Made on Monday\n" + BODY,
    "units below": "# time d1 d2\n# (ps) (nm) (deg)\n# ---- -- --\n" + BODY,
    "many comments": "# a = 1\n" * 500 + "# time d1 d2\n" + BODY,
    "a comment among the rows": "# time d1 d2\n" + "".join([*LINES[:9], "# step 9\n", *LINES[9:]]),
    "a plain header below": "# run of Monday\ntime d1 d2\n" + BODY,
}


@pytest.mark.parametrize("text", TEXTS)
def test_a_commented_header_names_the_columns(text):
    split = read(save(TEXTS[text], "COLVAR"))
    assert split.examples.kinds == {"time": IDENTIFIER, "d1": NUMBER, "d2": NUMBER}
    np.testing.assert_array_equal(features(split), X)


@pytest.mark.parametrize("name", ["COLVAR.1", "COLVAR.gz", "energy.xvg"])
def test_other_names_of_such_files(name):
    text = f'# Made by gmx\n@    title "Energies"\n@ legend on top\n{BODY}'.encode()
    np.testing.assert_array_equal(
        features(read(save(gzip.compress(text) if "gz" in name else text, name))), X
    )


def test_a_model_that_learnt_from_nameless_columns_still_reads_the_file():
    columns = fit(read(save(BODY, "old.dat")))
    kinds = dict.fromkeys(["column1", "column2", "column3"], NUMBER)
    split = read(save(FIELDS + BODY, "new.dat"), kinds=kinds)
    np.testing.assert_allclose(columns.prepare(split.examples, "new.dat"), X, rtol=1e-6)


STEPS = np.arange(200)
RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values, kind",
    [
        (0.2 * STEPS, IDENTIFIER),
        (5 - 0.002 * STEPS, IDENTIFIER),
        ((STEPS / 30).round(3), IDENTIFIER),
        ((1000 * STEPS / 30).round(), IDENTIFIER),
        (np.float32(1000 + 0.1 * STEPS), IDENTIFIER),
        (0.2 * np.r_[STEPS[:100], STEPS[99:150], STEPS[151:]], IDENTIFIER),
        (np.where(STEPS == 1, np.nan, 0.2 * STEPS), IDENTIFIER),
        (np.sort(RNG.random(200)), NUMBER),
        (np.sort(RNG.integers(0, 150, 200)) / 10, NUMBER),
        (0.2 * (STEPS % 25), NUMBER),
        (0.2 * (STEPS // 25), NUMBER),
        (1.05**STEPS, NUMBER),
    ],
)
def test_a_column_that_rises_or_falls_evenly_is_an_index(values, kind):
    assert read(pd.DataFrame({"t": values, "x": RNG.normal(size=200)})).examples.kinds["t"] == kind
