"""A run's curves: `metrics.jsonl`, and the same numbers as TensorBoard events."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event

from idsam.common.storage import replacing
from idsam.training.loop import WriteMetrics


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
def metric_writer(workdir: Path, start_step: int) -> Iterator[WriteMetrics]:
    """A function that writes a step's numbers. Those after `start_step` are forgotten first."""
    kept = [line for line in read_history(workdir) if line["step"] <= start_step]
    with replacing(workdir / "metrics.jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
    board = workdir.absolute() / "tensorboard"
    board.mkdir(exist_ok=True)
    with (
        # SummaryWriter's thread would die on a full disk, and then block the run.
        closing(EventsWriter(str(board / "events"), f".{time.time_ns()}")) as events,
        (workdir / "metrics.jsonl").open("a", buffering=1) as lines,
    ):

        def write_metrics(step: int, values: dict[str, float]) -> None:
            line = {"step": step, **values}
            # After a kill between the last scores and the result, the scores come a second time.
            if line in kept[-1:]:
                return
            lines.write(f"{json.dumps(line)}\n")
            scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
            events.write_event(Event(wall_time=time.time(), step=step, summary={"value": scalars}))
            events.flush()

        # This tells TensorBoard to forget what an earlier start wrote from here on.
        events.write_event(Event(step=start_step + 1, session_log={"status": "START"}))
        yield write_metrics
