import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import idsam
from tests.helpers import stripes, write_folder

X, Y = stripes(60)


def test_every_way_of_saving_gives_the_same_answer(command):
    grey = X[..., 0]
    arrays = [grey, grey[:, None], grey.astype(">i8"), grey / 255, grey.astype(np.float32)]
    for number, array in enumerate([*arrays, np.stack([grey] * 3, axis=-1)]):
        np.save(f"{number}.npy", array)
    write_folder(Path("folder"), grey, map(str, Y))
    for source in [*Path().glob("*.npy"), "folder"]:
        found = json.loads(command("estimate", source, "--json", "--k=5,10")[1])
        assert (found["num_samples"], found["num_duplicates"]) == (60, 0)
        row = found["estimates"][0]
        for method in ("mle", "pope", "levina_bickel"):
            assert row[method] == pytest.approx(idsam.intrinsic_dimension(grey, 5, method).value)
        assert (row["k"], row["p_prime"]) == (5, 100 * round(row["pope"]) / 192)


def test_a_p_prime_above_one_is_marked(command):
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(64, 102))
    ball = (sphere / np.linalg.norm(sphere, axis=1, keepdims=True))[:, :100]
    np.save("ball.npy", np.pad(ball, [(0, 0), (0, 2300)]))
    status, out, _ = command("estimate", "ball.npy")
    assert status == 0
    assert "64 examples of 2,400 features" in out
    rows = json.loads(command("estimate", "ball.npy", "--json")[1])["estimates"]
    assert all(0 < row["mle"] < 100 for row in rows)
    assert out.count("(no probability)") == sum(row["p_prime"] > 1 for row in rows) > 0
    assert "cached" in command("estimate", "ball.npy")[2]


def test_classes_plots_and_local_values_keep_names_as_text(command):
    write_folder(Path("$x_$"), X, np.array(["=1+1", "[b]<b>"])[Y])
    status, out, _ = command(
        "estimate", "$x_$", "--per-class", "--plot=id.png", "--local=local.csv", "--k=5"
    )
    assert status == 0
    assert f"{idsam.intrinsic_dimension(X[1::2], 5).value:.2f}" in out.split("[b]<b>")[1]
    assert Image.open("id.png").width > 1000
    with Path("local.csv").open() as file:
        name, value, *_ = list(csv.reader(file))[1]
    assert name == "'=1+1/0000.png"
    assert float(value) == idsam.intrinsic_dimension(X, 5).local[0]


def test_each_sample_is_reported_with_their_mean(command, stripes_file):
    arguments = ["estimate", stripes_file, "--max-samples=30", "--repeats=3", "--k=5"]
    [row] = json.loads(command(*arguments, "--json")[1])["estimates"]
    assert row["mle"] == pytest.approx(np.mean([sample["mle"] for sample in row["samples"]]))
    text = command(*arguments)[1]
    assert all(f"{sample['pope']:.2f}" in text for sample in row["samples"])


def test_a_large_set_gets_a_sample_of_queries_unless_all_are_needed(command):
    np.save("x.npy", np.random.default_rng(0).random((100_001, 2)))
    sampled, whole = (
        json.loads(command("estimate", "x.npy", "--json", "--k=20", *flags)[1])
        for flags in ([], ["--local=local.csv"])
    )
    assert (sampled["num_queries"], sampled["is_sampled"]) == (5_000, True)
    assert (whole["num_queries"], whole["is_sampled"]) == (100_001, False)
    low, high = sampled["estimates"][0]["mle_interval"]
    assert high / 1.02 < low < whole["estimates"][0]["mle"] < high


def test_a_sample_of_queries_is_named(command, stripes_file):
    assert "A random 30 of them" in command("estimate", stripes_file, "--anchors=30")[1]
    assert "A random" not in command("estimate", stripes_file, "--anchors=all")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.npy"], "does not exist"),
        (["x.npy", "--k=60"], "k=60 needs at least 61"),
        (["x.npy", "--k=1"], "at least 2"),
        (["x.npy", "--plot=no/folder.png"], "Create the folder"),
        (["x.npy", "--local=x.npy"], "is the data itself"),
        (["x.npy", "--per-class"], "needs labels"),
        (["x.npy", "--memory-budget=1KB"], "needs at least"),
    ],
)
def test_a_mistake_gets_one_message(command, arguments, message):
    np.save("x.npy", X)
    status, out, err = command("estimate", *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
