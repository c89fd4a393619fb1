from pathlib import Path

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c

from idsam.workdir.history import metric_writer
from tests.helpers import python


def read_events(path):
    """By tensorboardX's own definitions of the format."""
    rest, events = path.read_bytes(), []
    while rest:
        end = 12 + int.from_bytes(rest[:8], "little")
        for content, checksum in ((rest[:8], rest[8:12]), (rest[12:end], rest[end : end + 4])):
            assert int.from_bytes(checksum, "little") == masked_crc32c(content)
        events.append(Event.FromString(rest[12:end]))
        rest = rest[end + 4 :]
    return events


def test_tensorboard_gets_every_number_and_forgets_those_of_a_lost_stretch():
    values = {f"a long name, number {n}": 0.1 * n for n in range(20)}
    for start in (0, 200):
        with metric_writer(Path(), start) as write_metrics:
            write_metrics(start + 70_000, values)
    _, (version, restart, scalars) = map(read_events, sorted(Path().glob("*/*tfevents*")))
    assert version.file_version == "brain.Event:2"
    assert (restart.step, restart.session_log.status) == (201, SessionLog.START)
    assert (scalars.step, scalars.wall_time > 1e9) == (70_200, True)
    found = {value.tag: value.simple_value for value in scalars.summary.value}
    assert found == {tag: np.float32(value) for tag, value in values.items()}


@pytest.mark.slow
def test_training_does_not_import_pytorch():
    Path("torch.py").write_text("raise SystemExit('PyTorch was imported')")
    assert python("-c", "import idsam; idsam.train, idsam.sweep").returncode == 0
