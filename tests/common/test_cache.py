import os
import time
from pathlib import Path

import numpy as np

from idsam.common import cache

ENTRIES = ["neighbours-v1/{}.npz", "features-v1/model/{}.npz", "compiled/{}-cache"]


def write(name, days, size=0):
    file, then = Path("cache", name), time.time() - days * 24 * 3600
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(bytes(size))
    os.utime(file, (then, then))


def kept():
    return {
        file.relative_to("cache").as_posix() for file in Path("cache").rglob("*") if file.is_file()
    }


def test_every_kind_goes_after_thirty_idle_days_and_nothing_else_does():
    others = {"tfds/mnist/a.npz", "mine.npz", "features-mine/a.npz"}
    for name in [*others, *(entry.format(31) for entry in ENTRIES)]:
        write(name, 31)
    for entry in ENTRIES:
        write(entry.format(29), 29)
    cache.remember(Path("cache/labels-v1/new.npz"), x=1)
    assert kept() == others | {entry.format(29) for entry in ENTRIES} | {"labels-v1/new.npz"}


def test_past_the_size_limit_the_idlest_go(monkeypatch):
    used = Path("cache/labels-v1/used.npz")
    cache.remember(used, x=np.arange(3))
    os.utime(used, (0, 0))
    for days, entry in enumerate(ENTRIES, start=1):
        write(entry.format("a"), days, size=1000)
    assert cache.recall(used, "x")[0].tolist() == [0, 1, 2]
    monkeypatch.setattr(cache, "MAX_BYTES", 2000)
    cache.prune(Path("cache"))
    assert kept() == {"labels-v1/used.npz", "neighbours-v1/a.npz"}


def test_a_job_prunes_once_however_much_it_writes():
    cache.remember(Path("cache/labels-v1/first.npz"), x=1)
    write("neighbours-v1/idle.npz", 31)
    cache.remember(Path("cache/labels-v1/second.npz"), x=1)
    assert "neighbours-v1/idle.npz" in kept()
