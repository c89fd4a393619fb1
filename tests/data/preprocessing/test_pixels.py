import itertools
import json
import re
from pathlib import Path

import jax
import numpy as np
import pytest
import tifffile

import idsam
from idsam import InputError
from idsam.common.arrays import take
from idsam.data.dataset import ReadOptions
from idsam.data.images.augment import Augmentation, augment
from idsam.data.images.pictures import Pictures, from_array
from idsam.data.images.value_range import ValueRange
from idsam.data.preprocessing.catalogue import from_record, to_record
from idsam.data.preprocessing.pixels import Pixels, without_far_outliers
from idsam.data.readers.sources import read

RANGES = {
    "uint8": lambda x: x,
    "int64": np.int64,
    "float 0..255": np.float32,
    "0..1": lambda x: np.float32(x / 255),
    "half 0..1": lambda x: np.float16(x / 255),
    "-1..1": lambda x: x / 127.5 - 1,
    "10 bits": lambda x: np.rint(x / 255 * 1023).astype(np.uint16),
    "12 bits": lambda x: np.rint(x / 255 * 4095).astype(">u2"),
    "14 bits": lambda x: np.rint(x / 255 * 16383).astype(np.int32),
    "16 bits": lambda x: x.astype(np.uint16) * 257,
}


def pictures(kind, count=40, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 256, (count, 12, 12, 3 if kind == "photos" else 1))
    if kind == "strokes":
        x *= rng.random(x.shape) < 0.1
    if kind == "pages":
        x[rng.random(x.shape) < 0.85] = 255
    return x.astype(np.uint8)


def fit(x):
    return Pixels.fit(x, np.arange(len(x)))


def levels(pixels, x):
    prepared = take(pixels.prepare(x, "The input"), np.arange(len(x)))
    return (prepared.astype(np.float64) - pixels.black) * pixels.gain


def inputs(pixels, x):
    return (levels(pixels, x) - pixels.mean) / pixels.std


def with_strays(x, value, rng):
    """A third of the pictures get one such pixel."""
    x = x.astype(np.float32)
    rows = rng.choice(len(x), len(x) // 3, replace=False)
    x[rows, 0, 0] = value
    return x


@pytest.mark.parametrize("kind", ["photos", "strokes", "pages"])
@pytest.mark.parametrize("trained_on", RANGES)
def test_any_range_gives_the_same_inputs_to_a_model_of_any_range(trained_on, kind, caplog):
    train, new = pictures(kind), pictures(kind, 10, seed=1)
    expected = (new - train.mean((0, 1, 2))) / train.std((0, 1, 2))
    pixels = fit(RANGES[trained_on](train))
    for name, convert in RANGES.items():
        np.testing.assert_allclose(inputs(pixels, convert(new)), expected, atol=0.01, err_msg=name)
    assert "converted to the trained range" in caplog.text
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("stray", [1.01, -0.01, 1.3, 255.0, -9999.0, 1e30])
@pytest.mark.parametrize("kind", ["photos", "strokes"])
def test_no_single_pixel_or_picture_decides_the_range(kind, stray):
    x = pictures(kind)
    spotted = with_strays(x / 255, stray, np.random.default_rng(0))
    one_odd_picture = np.concatenate([x / 255, x[:1] * stray])
    for odd in (spotted, one_odd_picture):
        assert (fit(odd).black, fit(odd).gain) == (0, 255)
        for pixels in (fit(odd), fit(x), fit(x / 255)):
            found = levels(pixels, odd)
            np.testing.assert_allclose(found[:40, 1:], x[:, 1:], atol=1e-3)
            assert -255 <= found.min() <= found.max() <= 510


def test_clipping_is_announced_and_spares_the_statistics(caplog):
    x = pictures("photos") / 255
    spotted = x.copy()
    spotted[7, 3, 3] = 1e6
    np.testing.assert_allclose(fit(spotted).std, fit(x).std, rtol=0.01)
    fit(spotted).prepare(spotted, "The input")
    assert "clipped to -1..2 in 1 of 40 pictures checked, first in row 7" in caplog.text


@pytest.mark.parametrize("trained_on", RANGES)
def test_dark_and_bright_pictures_in_the_trained_range_are_left_alone(trained_on):
    convert, x = RANGES[trained_on], pictures("photos")
    pixels = fit(convert(x))
    shades = [x // divisor for divisor in (1, 4, 16, 64, 200)] + [0 * x, 255 - x // 2]
    for new in [*(shade[:1] for shade in shades), x // 2, x // 8, np.concatenate([x // 16, x])]:
        np.testing.assert_allclose(levels(pixels, convert(new)), new, atol=0.2)


@pytest.mark.parametrize(
    ("trained_on", "given"), list(itertools.product(["uint8", "0..1", "16 bits"], repeat=2))
)
def test_one_picture_of_any_brightness_is_converted_by_its_kind(trained_on, given):
    x = pictures("photos")
    pixels = fit(RANGES[trained_on](x))
    for divisor in (1, 4, 16, 64):
        new = x[:1] // divisor
        np.testing.assert_allclose(levels(pixels, RANGES[given](new)), new, atol=0.01)


@pytest.mark.parametrize(
    ("trained_on", "given"), [("16 bits", "12 bits"), ("uint8", "12 bits"), ("-1..1", "0..1")]
)
def test_one_picture_of_unclear_range_gets_a_warning_with_both(trained_on, given, caplog):
    x = pictures("photos")
    pixels = fit(RANGES[trained_on](x))
    pixels.prepare(RANGES[given](x[:1]), "The input")
    assert "The input has values in" in caplog.text
    assert f"trained on {pixels.value_range}" in caplog.text


def standardised(x):
    return (x - x.mean()) / x.std()


@pytest.mark.parametrize("kind", ["photos", "strokes"])
@pytest.mark.parametrize("name", ["uint8", "0..1"])
def test_a_range_of_no_convention_is_refused_with_both(name, kind):
    x = pictures(kind)
    for train, new in itertools.permutations([RANGES[name](x), standardised(x)]):
        with pytest.raises(InputError, match=r"has values in .*\.\..*trained on .*\.\."):
            fit(train).prepare(new, "The input")


def fit_to_the_extremes(x):
    """As format 1 was fitted: the very lowest and highest value settle the range."""
    low, high = float(x.min()), float(x.max())
    if low >= 0 and high <= 255:
        low, high = 0.0, 1.0 if high <= 1 else 255.0
    value_range = ValueRange(low, high if high > low else low + 255)
    return Pixels.in_range(x, np.arange(len(x)), value_range)


CLEAN = {
    "dark": lambda x: x // 16,
    "masks": lambda x: x // 128,
    "0..16": lambda x: x // 15 * 1.0,
    "standardised": standardised,
    "centred": lambda x: x / 255 - 0.5,
    "Hounsfield": lambda x: x * np.int16(12) - 1024,
    "constant": lambda x: np.full(x.shape, 1000.1),
    "blank": lambda x: 0 * x,
}


@pytest.mark.parametrize("kind", ["photos", "strokes"])
@pytest.mark.parametrize("name", [*RANGES, *CLEAN])
def test_clean_data_keeps_the_first_release_s_numbers(name, kind, caplog):
    x = (RANGES | CLEAN)[name](pictures(kind))
    pixels = fit(x)
    assert pixels == fit_to_the_extremes(x)
    assert pixels.prepare(x, "The input") is x
    assert from_record(json.loads(json.dumps(to_record(pixels)))) == pixels
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("seed", range(30))
def test_the_training_set_is_never_converted_or_refused(seed):
    rng = np.random.default_rng(seed)
    x = pictures(rng.choice(["photos", "strokes", "pages"]), seed=seed) / 255
    brightness = rng.uniform(rng.choice([0.1, 1]), 1, (len(x), 1, 1, 1))
    x = (x * brightness - rng.choice([0, 0, 0.1, 0.5])) * 10 ** rng.uniform(-3, 6)
    pixels = Pixels.fit(x, np.arange(0, 40, 3))
    np.testing.assert_array_equal(take(pixels.prepare(x, "The input"), np.arange(40)), x)


def test_one_mask_is_a_mask_to_a_model_of_masks():
    masks = pictures("photos") // 128
    np.testing.assert_array_equal(levels(fit(masks), masks[:1]), masks[:1] * 255)


@pytest.mark.parametrize("stray", [1.01, -0.01, -0.5, 3])
def test_a_record_of_the_first_release_leaves_its_own_data_alone(stray):
    x = pictures("strokes") / 255
    spotted = x.copy()
    spotted[0, 0, 0] = stray
    pixels = fit_to_the_extremes(spotted)
    assert pixels.gain != 255
    for new in (x, spotted, x[1:2], x[1:2] / 20):
        assert pixels.prepare(new, "The input") is new


def test_autoaugment_sees_the_same_levels_in_any_range():
    x = pictures("photos")
    x[:, -1, :3], x[:, -2, :3] = 0, 255
    changed = jax.jit(augment, static_argnums=3)

    def augmented(stored):
        pixels = fit(stored)
        batch = np.float32(take(pixels.prepare(stored, "The input"), np.arange(1, 9)))
        return changed(jax.random.key(0), batch, pixels.scaling, Augmentation("cifar10"))

    spotted = x / 255
    spotted[0, 0, 0, 0] = 1.01
    odd = [spotted, x / 100, x * 1e-6, standardised(x), x / 255 + 1000]
    for stored in [*(convert(x) for convert in RANGES.values()), *odd]:
        np.testing.assert_allclose(augmented(stored), augmented(x), atol=0.01)


def test_pictures_stay_pictures_and_only_a_sample_is_read():
    x = pictures("photos")
    prepared = fit(x / 255).prepare(from_array(x, (12, 12, 3)), "The input")
    assert isinstance(prepared, Pictures)
    np.testing.assert_allclose(prepared[np.arange(40)], x / 255, atol=1e-6)
    assert 0.5 < prepared.random_crop(0, np.random.default_rng(0)).max() <= 1
    seen = set()
    many = Pictures(lambda row: seen.add(row) or x[row % 40], 10**6, (12, 12, 3))
    assert fit(x).prepare(many, "The input") is many
    assert len(seen) <= 1024


def test_missing_values_are_refused():
    x = pictures("photos") / 255
    pixels = fit(x)
    x[5, 0, 0, 0] = np.nan
    with pytest.raises(InputError, match="Row 5"):
        pixels.prepare(x, "The input")


@pytest.mark.parametrize("name", ["12 bits", "14 bits", "0..1", "-1..1"])
def test_a_folder_of_any_depth_has_the_dimension_and_inputs_of_the_array(name):
    x = pictures("strokes")
    Path("f").mkdir()
    for number, values in enumerate(RANGES[name](x)):
        tifffile.imwrite(f"f/{number:02}.tif", values[..., 0])
    examples = read("f", ReadOptions()).train.examples
    found, expected = (idsam.intrinsic_dimension(each, k=5).value for each in (examples, x))
    assert found == pytest.approx(expected, rel=1e-3)
    np.testing.assert_allclose(inputs(fit(examples), examples), inputs(fit(x), x), atol=0.01)


@pytest.mark.parametrize("kind", ["photos", "strokes"])
@pytest.mark.parametrize(
    ("trained_on", "given"),
    [
        ("uint8", "0..100"),
        ("0..1", "0..100"),
        ("0..16", "uint8"),
        ("0..16", "0..1"),
        ("-1..1", "centred"),
        ("by channel", "-1..1"),
        ("by channel", "0..1"),
    ],
)
def test_a_range_that_hides_in_another_is_never_silent(trained_on, given, kind, caplog):
    ranges = RANGES | CLEAN
    ranges |= {"0..100": lambda x: x / 2.55, "by channel": lambda x: (x / 255 - 0.45) / 0.25}
    pixels = fit(ranges[trained_on](pictures(kind)))
    try:
        pixels.prepare(ranges[given](pictures(kind, 10, seed=1)), "The input")
    except InputError as refusal:
        message = str(refusal)
    else:
        [message] = (each.message for each in caplog.records if each.levelname == "WARNING")
    assert re.search(rf"The input has values in .*\.\..*trained on {pixels.value_range}", message)


def test_a_set_without_far_outliers_is_measured_as_it_is():
    x = pictures("photos") / 255
    assert without_far_outliers(x, "The input") is x
    x[7, 3, 3] = -9999
    found = take(without_far_outliers(x, "The input"), np.arange(40))
    np.testing.assert_array_equal(found, x.clip(-1, 2))
