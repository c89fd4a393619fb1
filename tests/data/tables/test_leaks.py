"""No column gives the test's answers away, and ordinary tables raise no question."""

import numpy as np
import pandas as pd
import pytest

from idsam.common.errors import InputError
from idsam.data.classes import check_not_quantity
from idsam.data.dataset import ReadOptions
from tests.data.tables import ordinary
from tests.data.tables.forms import written_by
from tests.data.tables.samples import fit, read, save

PATIENT = np.repeat(np.arange(100), 10)


def noise(count, seed=0, **columns):
    values = np.random.default_rng(seed).normal(size=(count, 2)).round(3)
    return pd.DataFrame(values, columns=["a", "b"]).assign(**columns)


def visits(seed=0, **columns):
    """Each patient has a coin flip for a label."""
    flips = np.random.default_rng(seed).choice(["ill", "well"], 100)
    return noise(1000, seed, label=flips[PATIENT], **columns)


def read_saved(frame, **options):
    name = written_by("to_csv", "table.csv", frame, index=False)
    return read(name, **{"labels": "label"} | options)


def assert_grouped(split, truth):
    assert len(set(zip(split.groups, truth, strict=True))) == len(set(truth))
    assert len(set(split.groups)) == len(set(truth))
    assert fit(split).feature_columns == ["a", "b"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "name, write",
    [
        ("patient_id", int),
        ("SubjectID", "S{:03}".format),
        ("id", lambda n: 10**17 + n),
        ("id_cliente", lambda n: 977 * n),
        ("speaker", int),
        ("chart", "H-{}".format),
    ],
)
def test_an_identifier_that_repeats_is_a_group(name, write, seed):
    order = np.random.default_rng(seed).permutation(1000) if seed else np.arange(1000)
    frame = visits(seed, **{name: [write(n) for n in PATIENT.tolist()]}).iloc[order]
    assert_grouped(read_saved(frame), PATIENT[order])


def test_groups_need_not_share_a_label_and_outlast_being_ignored():
    frame = noise(1000, patient_id=PATIENT, label=np.arange(1000) % 3)
    assert_grouped(read_saved(frame), PATIENT)
    assert_grouped(read_saved(frame, ignore=("patient_id",)), PATIENT)
    assert_grouped(read(frame.set_index("patient_id"), labels="label"), PATIENT)
    assert read_saved(frame, groups="none").groups is None


def test_data_groups_names_another_column_and_an_empty_cell_is_no_group():
    frame = visits(ward=pd.array(PATIENT // 25, "Int64"))
    assert_grouped(read_saved(frame, groups="ward"), PATIENT // 25)
    frame.loc[:4, "ward"] = None
    assert (read_saved(frame, groups="ward").groups[:6] < 0).tolist() == [True] * 5 + [False]
    with pytest.raises(InputError, match=r"no column 'site', which data\.groups names"):
        read_saved(frame, groups="site")


def test_nested_identifiers_give_the_wider_groups_and_crossed_ones_a_question():
    assert_grouped(read_saved(visits(scan_id=np.arange(1000) // 2, case_id=PATIENT)), PATIENT)
    with pytest.raises(InputError, match="both 'shop_id' and 'case_id' repeat"):
        fit(read_saved(visits(shop_id=np.arange(1000) % 40, case_id=PATIENT)))


@pytest.mark.parametrize("write", [int, lambda n: f"{chr(65 + n // 10)}{chr(97 + n % 10)}n"])
def test_values_that_each_have_one_label_are_a_question(write):
    frame = visits(who=[write(n) for n in PATIENT.tolist()])
    with pytest.raises(InputError, match=r"data\.groups=who"):
        fit(read_saved(frame))
    assert_grouped(read_saved(frame, groups="who"), PATIENT)
    assert "who" in fit(read_saved(frame, groups="none")).feature_columns


def test_a_threshold_and_copies_are_no_groups():
    ages = np.random.default_rng(0).integers(18, 90, 1000)
    copies = visits(age=PATIENT * 7 % 101).iloc[PATIENT * 10]
    for frame in (noise(1000, age=ages, label=ages > 50), copies):
        split = read_saved(frame)
        assert (split.groups, fit(split).numbers) == (None, ["a", "b", "age"])


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(
    "numbers", [1001 + np.arange(300), 10 * np.arange(300), np.r_[1001:1151, 5001:5151]]
)
def test_a_column_that_numbers_the_rows_is_no_feature(numbers, is_shuffled):
    frame = noise(300, accession=numbers, label=np.repeat(["x", "y"], 150))
    split = read_saved(frame.sample(frac=1, random_state=0) if is_shuffled else frame)
    assert (fit(split).numbers, split.names_header) == (["a", "b"], "accession")


def test_every_doubt_is_in_one_message_and_has_its_flag():
    rising = np.random.default_rng(0).integers(1, 90, 300).cumsum()
    frame = noise(300, accession=rising, sick=np.repeat([1, 0], 150))
    frame["label"] = np.repeat(["ill", "well", "Well"], [150, 140, 10])
    frame["sick"] = frame["label"].map({"ill": 1, "well": 0, "Well": 2})
    with pytest.raises(InputError, match=r"(?s)3 questions.*'Well'.*'accession'.*'sick'"):
        fit(read_saved(frame))
    settled = read_saved(frame, categories=("label",), identifier="accession", ignore=("sick",))
    assert fit(settled).numbers == ["a", "b"]


@pytest.mark.parametrize("values", [(0, 1), ("yes", "no"), (True, False), (0.5, 1.5), (2, None)])
def test_the_label_again_is_a_question(values):
    classes = np.random.default_rng(0).integers(0, 2, 200)
    frame = noise(200, again=[values[c] for c in classes], label=np.array(["x", "y"])[classes])
    if None in values:  # That a cell is missing is for the model to see.
        assert "again" in fit(read_saved(frame)).numbers
        return
    with pytest.raises(InputError, match="'again' says the same as the labels"):
        fit(read_saved(frame))
    assert "again" in fit(read_saved(frame, categories=("again",))).feature_columns


def test_the_label_as_one_column_for_each_class_is_a_question():
    labels = np.random.default_rng(0).choice(["p", "q", "r", "s"], 200)
    marks = pd.get_dummies(labels, dtype=int)
    with pytest.raises(InputError, match=r"\['q', 'r', 's'\] each mark one class"):
        fit(read_saved(noise(200, label=labels, **marks[["q", "r", "s"]])))
    assert fit(read_saved(noise(200, label=labels, q=marks["q"]))).numbers == ["a", "b", "q"]


@pytest.mark.parametrize("name", ["ID_score", "id_current", "id"])
def test_whole_numbers_that_tie_by_chance_do_not_bear_out_the_name_of_an_identifier(name):
    values = np.random.default_rng(0).integers(0, 500, 300)
    split = read_saved(noise(300, label=values > 250, **{name: values}))
    assert (split.groups, fit(split).numbers) == (None, ["a", "b", name])


NAMES = ["NO", "sales_to_date", "id_current_uA", "key", "index", "row", "date", "valid", "Nr."]


@pytest.mark.parametrize("seed", range(12))
def test_renaming_a_column_of_measurements_changes_neither_its_kind_nor_the_groups(seed):
    rng = np.random.default_rng(seed)
    count, size = rng.choice([30, 300]), 10 ** rng.uniform(1, 4)
    values = rng.normal(size, size / 3, count).round(seed % 2 * 2)
    frame = noise(count, x=values, label=rng.integers(0, 2, count))
    names = NAMES + ["id", "patient_id"] * (seed % 2)
    for name in names:
        split = read(frame.rename(columns={"x": name}), labels="label")
        assert (split.groups, split.names, fit(split).numbers) == (None, None, ["a", "b", name])


@pytest.mark.parametrize(
    "make, labels, left_out",
    [
        (ordinary.titanic, "Survived", ["PassengerId", "Survived", "Name", "Ticket", "Cabin"]),
        (ordinary.adult, "income", ["income"]),
        (ordinary.telco, "Churn", ["customerID", "Churn"]),
    ],
)
def test_an_ordinary_file_raises_no_question(make, labels, left_out, caplog):
    frame = make()
    split = read_saved(frame, labels=labels)
    columns = fit(split, "standard")
    assert (len(split), split.groups, list(columns.left_out)) == (len(frame), None, left_out)
    assert "WARNING" not in caplog.text
    for start in range(0, 200, 10):
        assert not columns.doubt_of_range(read(frame[start : start + 10]).examples, "Ten rows")


def test_the_test_file_of_adult_has_a_remark_and_no_header():
    text = ordinary.adult().to_csv(header=False, index=False).replace(",", ", ")
    split = read(save(f"|1x3 Cross validator\n{text}\n", "adult.test"), labels="column9")
    assert split.labels.tolist() == ordinary.adult()["income"].tolist()


def labelled(labels, **options):
    split = read_saved(noise(len(labels), label=labels), **options)
    fit(split)
    return sorted(set(split.labels.tolist()))


def test_na_beside_other_regions_is_a_class_or_a_question():
    assert labelled(["NA", "EU", "AS"] * 20) == ["AS", "EU", "NA"]
    regions = ["NA", "Europe", "Asia"] * 20
    with pytest.raises(InputError, match="20 rows have the label 'NA'"):
        labelled(regions)
    assert labelled(regions, categories=("label",)) == ["Asia", "Europe", "NA"]
    settled = read_saved(noise(60, label=regions), labels=None, categories=("label",))
    assert settled.labels.tolist() == regions
    assert labelled(regions, missing=("NA",)) == ["Asia", "Europe"]
    assert labelled([0, 1, -9999] * 20, missing=("-9999",)) == [0, 1]
    assert labelled(["NA", "yes", "no"] * 20) == ["no", "yes"]


def test_labels_that_differ_in_case_are_a_question_unless_many_do():
    vowels = ["hid", "hId", "hEd", "hed", "hAd", "had", "hOd", "hod"]
    assert labelled(vowels * 10) == sorted(vowels)
    for labels in (["Yes", "yes", "no", "no"] * 20, [*vowels * 10, "HID"], [*"abcde" * 9, "a."]):
        with pytest.raises(InputError, match="spelt almost alike"):
            labelled(labels)


RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "labels, is_quantity",
    [
        (RNG.integers(18, 80, 1000), True),
        (RNG.geometric(0.05, 1000), True),
        (np.clip(RNG.normal(15, 5, 5000).round(), 0, 29).astype(int), True),
        (RNG.normal(size=1000).round(1), True),
        (np.arange(1000) % 100, False),
        (RNG.integers(1, 41, 1000), False),
        (RNG.integers(3, 10, 1000), False),
        ([f"{n:03}" for n in RNG.integers(10, 60, 1000)], False),
    ],
)
def test_a_quantity_is_no_label(labels, is_quantity):
    values, counts = np.unique(labels, return_counts=True)
    names = list(map(str, values))
    check_not_quantity(names, counts, ReadOptions(categories=("labels",)))
    check_not_quantity(names, counts, ReadOptions(labels="age", categories=("Age",)))
    if is_quantity:
        with pytest.raises(InputError, match="Regression is out of scope"):
            check_not_quantity(names, counts, ReadOptions())
    else:
        check_not_quantity(names, counts, ReadOptions())
