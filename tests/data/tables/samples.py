"""A small table of every kind of column, the features that it should give, and ways to read it."""

import csv
import io
from pathlib import Path

import numpy as np

from idsam.data.dataset import ReadOptions
from idsam.data.preprocessing.columns import Columns
from idsam.data.readers import sources

HEADER = ["id", "age", "city", "delta", "income", "outcome"]
CITIES = ["New York", "Oslo", "São Paulo"]
COUNT = 40


def patients(seed=0):
    """Rows of Python values under `HEADER`. Row 3 lacks its delta."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(COUNT):
        is_ill = number % 2
        delta = None if number == 3 else round(float(rng.normal(6 * is_ill - 3, 1)), 2)
        income = round(float(rng.uniform(1000, 90_000)), 2)
        age, city = int(rng.integers(18, 90)), CITIES[number % 3]
        rows.append([f"P{number:03}", age, city, delta, income, ["healthy", "ill"][is_ill]])
    return rows


def true_features(rows):
    """Unscaled: age, delta, income, and then one column for each city."""
    numbers = np.array([[row[1], row[3], row[4]] for row in rows], float)
    numbers = np.where(np.isnan(numbers), np.nanmedian(numbers, axis=0), numbers)
    return np.hstack([numbers, [[row[2] == city for city in CITIES] for row in rows]])


def as_csv(rows, number=str, missing="", **dialect):
    def written(cell):
        if isinstance(cell, float):
            return number(cell)
        return missing if cell is None else cell

    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerows([written(cell) for cell in row] for row in rows)
    return text.getvalue()


def save(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(source, **options):
    options = {"with_labels": "labels" in options} | options
    return sources.read(source, ReadOptions(**options)).train


def fit(split, scale="none"):
    return Columns.fit(split.examples, np.arange(len(split)), scale)


def features(split):
    return fit(split).features(split.examples, "the table", np.float64).rows


def assert_holds(split, rows):
    np.testing.assert_allclose(features(split), true_features(rows), rtol=1e-12)
    assert split.labels.tolist() == [row[5] for row in rows]
    assert split.names == tuple(row[0] for row in rows)
