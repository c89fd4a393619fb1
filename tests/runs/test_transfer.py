import hashlib
import json
import shutil
from pathlib import Path

import imagecodecs
import jax
import numpy as np
import pytest

import idsam
from idsam.config.fields import with_fields
from idsam.data.images import picture_files
from idsam.data.images.pictures import Pictures
from idsam.models.pretrained import features as feature_cache
from idsam.models.pretrained.backbone import find_backbone
from idsam.models.pretrained.transfer import trunk_of
from tests.helpers import assert_same_arrays, last_checkpoint, prepared, write_folder
from tests.published import write_dinov2, write_resnet


def tints(count, seed=0):
    """Noisy pictures, of which the odd ones are redder."""
    labels = np.arange(count) % 2
    noise = np.random.default_rng(seed).integers(0, 150, (count, 20, 24, 3))
    return (noise + labels[:, None, None, None] * [100, 0, 0]).astype(np.uint8), labels


def config(**fields):
    own = {"data.source": "photos", "model.pretrained": "tiny", "num_epochs": 8, "batch_size": 8}
    own |= {"optimizer.learning_rate": 0.05}
    changes = {name.replace("__", "."): value for name, value in fields.items()}
    return with_fields(idsam.load_config("pretrained"), own | changes)


@pytest.fixture(autouse=True)
def photos():
    images, labels = tints(50)
    write_folder(Path("photos"), images, np.array(["grey", "red"])[labels])
    write_resnet("tiny")


@pytest.fixture
def extracted(monkeypatch):
    """The number of pictures in each lot that went through a trunk."""
    counts, extract = [], feature_cache.FrozenTrunk.extract
    monkeypatch.setattr(
        feature_cache.FrozenTrunk, "extract", lambda *a: counts.append(len(a[-1])) or extract(*a)
    )
    return counts


def test_a_frozen_run_learns_and_records_its_weights():
    summary = idsam.train(config(), "run")
    assert summary.test_accuracy == 1
    record = json.loads(Path("run/config.json").read_text())["resolved"]["pretrained"]
    assert (
        record["sha256"] == hashlib.sha256(Path("tiny/model.safetensors").read_bytes()).hexdigest()
    )
    images, labels = tints(9, seed=1)
    assert idsam.predict("run", images).classes.tolist() == labels.tolist()
    assert idsam.predict("run", images / 255).classes.tolist() == labels.tolist()
    sampled = idsam.predict("run", images, samples=30)
    assert sampled.classes.tolist() == labels.tolist()
    assert sampled.mutual_information.min() > 0

    write_resnet("tiny", seed=1)
    with pytest.raises(idsam.InputError, match="no longer those that this run began from"):
        idsam.predict("run", images)


@pytest.mark.parametrize(("memory", "is_once"), [("2GB", True), ("1KB", False)])
def test_fine_tuning_decodes_a_photo_once(memory, is_once, monkeypatch):
    run = prepared(config(model__freeze=False, data__device_memory=memory))
    decoded, decode = [], Pictures._central_crop
    monkeypatch.setattr(Pictures, "_central_crop", lambda *a: decoded.append(a[1]) or decode(*a))
    splits = run.pipeline.examples, run.data.train, run.data.test
    first, again = ([each.read(np.arange(len(each))) for each in splits] for _ in range(2))
    assert_same_arrays(first, again)
    assert (len(decoded) == len(set(decoded))) == is_once


def test_the_whole_net_scores_as_the_head_did_on_its_features():
    summary = idsam.train(config(data__test_fraction=0.0, max_steps=10), "run")
    found = idsam.predict("run", "photos")
    labels = [name.startswith("red") for name in found.names]
    loss = -np.log(found.probabilities[np.arange(50), np.array(labels, int)]).mean()
    assert loss == pytest.approx(summary.train_loss, rel=1e-3)


def test_each_picture_goes_through_the_trunk_once(extracted, monkeypatch):
    idsam.sweep(config(max_steps=2), "sweep", seeds=2, vary={"sam.rho": [0, 0.05]})
    assert sum(extracted) == 50
    shutil.copytree("photos", "more")
    write_folder(Path("more"), tints(3, seed=2)[0], ["blue"] * 3)
    idsam.train(config(data__source="more", max_steps=1), "more_run")
    assert sum(extracted) == 53
    with monkeypatch.context() as patch:
        patch.setattr(picture_files, "decode", None)
        idsam.train(config(max_steps=1), "undecoded")
    write_resnet("tiny", seed=1)
    idsam.train(config(max_steps=1), "other_weights")
    assert sum(extracted) == 103


def test_a_damaged_cache_is_computed_again(extracted, caplog):
    first = idsam.train(config(max_steps=2), "first")
    for file in Path("cache").rglob("*.npz"):
        file.write_bytes(b"")
    assert idsam.train(config(max_steps=2), "second") == first
    assert sum(extracted) == 100
    assert "is damaged" in caplog.text


@pytest.mark.parametrize("rule", ["thesis", "search"])
def test_the_other_rules_work_on_a_frozen_trunk(rule):
    summary = idsam.train(config(dropout__rule=rule, id__value=4.0), "run")
    assert summary.test_accuracy == 1
    assert rule == "search" or summary.keep_prob == 100 * 4 / (16 * 16 * 3)


@pytest.mark.parametrize("write", [write_resnet, write_dinov2])
def test_fine_tuning_moves_the_trunk_slowly_and_resumes(write):
    published = find_backbone(str(write("tiny"))).weights()
    fields = {"model__freeze": False, "dropout__position": "block", "batch_size": 2}
    idsam.train(config(**fields, max_steps=2), "resumed")
    tuned = idsam.load_model("resumed").variables
    moves = jax.tree.map(
        lambda ours, theirs: np.abs(ours - theirs).max(), trunk_of(tuned), published
    )
    # Adam's first steps are as long as the learning rate, of which the trunk gets a hundredth.
    assert max(jax.tree.leaves(moves["params"])) == pytest.approx(2 * 0.05 * 0.01, rel=0.05)
    assert not any(jax.tree.leaves(moves.get("statistics")))
    assert np.abs(tuned["params"]["head"]["kernel"]).max() > 0.05

    straight = idsam.train(config(**fields, max_steps=20), "straight")
    shutil.rmtree("tiny")  # The checkpoint has all the weights.
    assert idsam.train(config(**fields, max_steps=20), "resumed") == straight
    assert_same_arrays(last_checkpoint("resumed"), last_checkpoint("straight"))
    assert idsam.predict("resumed", tints(3)[0], samples=5).mutual_information.min() > 0


def test_weight_decay_spares_the_trunk():
    """The head starts at zero, so in the first step nothing else could move the trunk."""
    fields = {"model__freeze": False, "sam__rho": 0.0, "optimizer__weight_decay": 1.0}
    idsam.train(config(**fields, batch_size=2, max_steps=1), "run")
    tuned = idsam.load_model("run").variables
    assert np.any(tuned["params"]["head"]["kernel"])
    assert_same_arrays(trunk_of(tuned), find_backbone("tiny").weights())


def test_a_table_is_refused():
    np.savez("table.npz", x=np.eye(40), y=np.arange(40) % 2)
    with pytest.raises(idsam.InputError, match="needs pictures, and the data is a table"):
        idsam.train(config(data__source="table.npz"), "run")


def test_the_cache_never_changes_the_features_of_a_mixed_folder():
    def features():
        return prepared(config(data__test_fraction=0)).data.train.source

    def add_twelve_bit_pictures(numbers):
        for number in numbers:
            deep = tints(1, seed=number)[0][0].astype(np.uint16) * 27
            Path(f"photos/grey/deep{number}.png").write_bytes(imagecodecs.png_encode(deep))

    add_twelve_bit_pictures(range(2))  # So few are taken for dark 16-bit ones.
    features()
    add_twelve_bit_pictures(range(2, 12))
    with_cache = features()
    shutil.rmtree("cache")
    np.testing.assert_allclose(with_cache, features(), atol=1e-5)
