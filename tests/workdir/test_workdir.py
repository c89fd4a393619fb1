"""A run is never lost, and a refused command changes nothing."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp
import pytest

import idsam
from tests.helpers import stripes

GIVEN = {"dropout.keep_prob": None, "dropout.rule": "thesis", "id.value": 1.0}
STUDY = {"num_seeds": 2, "steps": 2, "sizes": (10,), "widths": (4,), "surface_sizes": (10,)}


def contents(folder="."):
    """Every file's bytes and every folder, but for the cache."""
    paths = (path for path in Path(folder).rglob("*") if "cache" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def odd_names(count):
    rng, pieces = np.random.default_rng(0), [*"[]*?{}%#&;|'\"\\~$ :=,é日\n", "%20", "..", "a"]
    return ["x" + "".join(rng.choice(pieces, 8)) for _ in range(count)]


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    return idsam.train(tiny({"max_steps": 4}), tmp_path_factory.mktemp("unbroken"))


@pytest.mark.parametrize("name", ["run [lr=0.1]", "all [2]/run", *odd_names(5)])
def test_any_legal_name_resumes_and_predicts(tiny, unbroken, caplog, name):
    idsam.train(tiny({"max_steps": 2}), name)
    assert idsam.train(tiny({"max_steps": 4}), name) == unbroken
    assert "Resuming from step 2" in caplog.text
    assert idsam.predict(name, stripes(3)[0]).probabilities.shape == (3, 2)


def test_a_save_that_cannot_be_opened_does_not_count(tiny, monkeypatch):
    idsam.train(tiny({"max_steps": 2}), "run")
    save = ocp.Checkpointer.save

    def spoiling(self, path, *arguments, **options):
        save(self, path, *arguments, **options)
        shutil.rmtree(Path(path, "variables"))

    with monkeypatch.context() as patch, pytest.raises(ValueError, match="could not be written"):
        patch.setattr(ocp.Checkpointer, "save", spoiling)
        idsam.train(tiny({"max_steps": 4}), "run")
    assert names_in("run/checkpoints") == ["2"]
    assert not Path("run/result.json").exists()


@pytest.mark.parametrize("workdir", ["gs://bucket/run", Path("s3://bucket/run")])
def test_a_bucket_is_refused_by_every_command(tiny, workdir):
    study = idsam.load_config("gaussian_mlp")
    study.update(STUDY)
    jobs = {idsam.train: tiny(), idsam.sweep: tiny(GIVEN), idsam.complexity_study: study}
    for job, config in jobs.items():
        with pytest.raises(ValueError, match="Mount the bucket"):
            job(config, workdir)
    assert contents() == {}


def test_a_users_files_among_the_checkpoints_stay(tiny, unbroken):
    idsam.train(tiny({"max_steps": 1}), "run")
    for name in ("1_best", "best", "007"):
        shutil.copytree("run/checkpoints/1", f"run/checkpoints/{name}")
    Path("run/checkpoints/99").mkdir()
    for name in ("notes.txt", "1/notes.txt", "99/notes.txt"):
        Path("run/checkpoints", name).write_text("mine")
    own = {path: data for path, data in contents("run/checkpoints").items() if data}
    own = {path: data for path, data in own.items() if path.parts[2] != "1" or data == b"mine"}
    assert idsam.train(tiny({"max_steps": 4, "checkpoint.every_steps": 1}), "run") == unbroken
    assert own.items() <= contents("run/checkpoints").items()
    assert names_in("run/checkpoints/1") == ["notes.txt"]


def test_old_checkpoints_take_no_space_even_where_deleted_files_are_kept(tiny):
    """An open file outlives its name, as one in Google Drive's bin does."""
    idsam.train(tiny({"max_steps": 1}), "run")
    paths = [path for path in Path("run/checkpoints/1").rglob("*") if path.is_file()]
    in_the_bin = [os.open(path, os.O_RDONLY) for path in paths]
    idsam.train(tiny({"max_steps": 4, "checkpoint.every_steps": 1}), "run")
    assert names_in("run/checkpoints") == ["3", "4"]
    assert {os.fstat(file).st_size for file in in_the_bin} == {0}
    list(map(os.close, in_the_bin))


def test_a_hard_linked_copy_of_a_checkpoint_survives(tiny):
    idsam.train(tiny({"max_steps": 1}), "run")
    shutil.copytree("run/checkpoints/1", "copy", copy_function=os.link)
    before = contents("copy")
    idsam.train(tiny({"max_steps": 4, "checkpoint.every_steps": 1}), "run")
    assert contents("copy") == before


def test_a_refused_command_changes_nothing(tiny, stripes_file):
    study = idsam.load_config("gaussian_mlp")
    study.update(STUDY)
    idsam.train(tiny({"max_steps": 2}), "run")
    idsam.sweep(tiny(GIVEN | {"max_steps": 2}), "sweep", seeds=1, shard=(0, 3))
    Path("study").mkdir()
    shutil.copy(Path(__file__).parents[1] / "stored/v1/study/study.json", "study")
    Path("notes").mkdir()
    Path("notes/result.json").write_text("mine")
    np.savez("other.npz", **dict(np.load(stripes_file)) | {"x_train": stripes(64, seed=9)[0]})
    before = contents()

    refusals = [
        (idsam.train, tiny(), "sweep", "holds a sweep"),
        (idsam.train, tiny(), "study", "holds a complexity study"),
        (idsam.train, tiny(), "notes", "belongs to no run"),
        (idsam.sweep, tiny(GIVEN), "run", "holds a single run"),
        (idsam.sweep, tiny(GIVEN), "study", "holds a complexity study"),
        (idsam.complexity_study, study, "run", "holds a single run"),
        (idsam.complexity_study, study, "study", "other settings"),
    ]
    mistakes = [
        ({"max_steps": 1}, "has taken 2 steps"),
        ({"sam.rho": 0.2}, "other settings"),
        ({"data.source": "other.npz"}, "other data"),
        ({"data.source": "gone.npz"}, "does not exist"),
    ]
    for fields, message in mistakes:
        refusals.append((idsam.train, tiny(fields), "run", message))
        refusals.append((idsam.sweep, tiny(GIVEN | fields), "sweep", message))
    for fields, message in [mistakes[-1], ({"batch_size": 128}, "fewer than batch_size")]:
        refusals.append((idsam.train, tiny(fields), "new/run", message))
        refusals.append((idsam.sweep, tiny(GIVEN | fields), "new/sweep", message))
    for job, config, workdir, message in refusals:
        with pytest.raises(ValueError, match=message):
            job(config, workdir)
        assert contents() == before, (workdir, message)


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("metrics.jsonl", lambda data: data + b"\n\n"),
        ("metrics.jsonl", lambda data: data + b"\0" * 64 + b"\n"),
        ("config.json", lambda data: b""),
        ("config.json", lambda data: data[:100]),
        ("result.json", lambda data: b"\0" * len(data)),
    ],
)
def test_a_run_goes_on_after_a_power_cut(tiny, unbroken, file, damage):
    idsam.train(tiny({"max_steps": 2}), "run")
    Path("run", file).write_bytes(damage(Path("run", file).read_bytes()))
    assert idsam.train(tiny({"max_steps": 4}), "run") == unbroken
    lines = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    assert [line["step"] for line in lines if "loss" in line] == [1, 2, 3, 4]


def test_a_field_that_the_stored_config_lacks_counts_as_its_default(tiny):
    idsam.train(tiny({"max_steps": 2}), "run")
    saved = json.loads(Path("run/config.json").read_text())
    del saved["augment"]["shear"]
    Path("run/config.json").write_text(json.dumps(saved))
    with pytest.raises(ValueError, match=r"augment\.shear was 0\.0, now 5"):
        idsam.train(tiny({"max_steps": 2, "augment.shear": 5.0}), "run")
