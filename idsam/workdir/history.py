"""A run's curves: `metrics.jsonl`, and the same numbers as TensorBoard events."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import RecordWriter

from idsam.common.storage import replacing
from idsam.training.loop import Record


def read_history(workdir: Path) -> list[dict[str, float]]:
    path = workdir / "metrics.jsonl"
    text = path.read_bytes() if path.exists() else b""
    history = []
    # After the last newline there is nothing, or a line that a kill cut short.
    for line in text.split(b"\n")[:-1]:
        # A power cut leaves zeros where data had not reached the disk. Only curves are lost.
        with suppress(ValueError):
            values = json.loads(line.rpartition(b"\0")[2].decode("utf-8-sig"))
            if isinstance(values, dict) and "step" in values:
                history.append(values)
    return history


@contextmanager
def recording(workdir: Path, start_step: int, origin: Path | None = None) -> Iterator[Record]:
    """A function that records a step's numbers. Those after `start_step` are forgotten first.

    The earlier ones are those of `origin`, if the run takes over another.
    """
    kept = [line for line in read_history(origin or workdir) if line["step"] <= start_step]
    last_kept = kept[-1] if kept else None
    with replacing(workdir / "metrics.jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
    with (
        _tensorboard(workdir / "tensorboard", start_step) as plot,
        (workdir / "metrics.jsonl").open("a", buffering=1) as lines,
    ):

        def record(step: int, values: dict[str, float]) -> None:
            line = {"step": step, **values}
            # After a kill between the last scores and the result, the scores come a second time.
            if line != last_kept:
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
