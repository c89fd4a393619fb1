"""A run's curves: `metrics.jsonl`, and the same numbers as TensorBoard events."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from idsam.common.storage import replacing

Record = Callable[[int, dict[str, float]], None]


def read_history(workdir: Path) -> list[dict[str, float]]:
    path = workdir / "metrics.jsonl"
    text = path.read_bytes() if path.exists() else b""
    # After the last newline there is nothing, or a line that a kill cut short.
    return [json.loads(line) for line in text.split(b"\n")[:-1]]


@contextmanager
def recording(workdir: Path, start_step: int) -> Iterator[Record]:
    """A function that records a step's numbers. Those after `start_step` are forgotten first."""
    kept = [line for line in read_history(workdir) if line["step"] <= start_step]
    with replacing(workdir / "metrics.jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
    with (
        _tensorboard(workdir / "tensorboard", start_step) as plot,
        (workdir / "metrics.jsonl").open("a", buffering=1) as lines,
    ):

        def record(step: int, values: dict[str, float]) -> None:
            line = {"step": step, **values}
            if line not in kept[-1:]:  # A kill can fall between the last scores and the result.
                lines.write(f"{json.dumps(line)}\n")
                plot(step, values)

        yield record


@contextmanager
def _tensorboard(folder: Path, start_step: int) -> Iterator[Record]:
    """Events are written at once. SummaryWriter's thread would die on a full disk, and block."""
    folder.mkdir(exist_ok=True)
    path = folder.absolute() / f"events.out.tfevents.{time.time():.6f}"
    with closing(RecordWriter(str(path))) as writer:

        def write(**fields: Any) -> None:
            writer.write(Event(wall_time=time.time(), **fields).SerializeToString())
            writer.flush()

        def plot(step: int, values: dict[str, float]) -> None:
            scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
            write(step=step, summary={"value": scalars})

        write(file_version="brain.Event:2")
        # This tells TensorBoard to forget what an earlier start wrote from here on.
        write(step=start_step + 1, session_log={"status": "START"})
        yield plot
