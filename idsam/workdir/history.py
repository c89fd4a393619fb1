"""A run's curves: `metrics.jsonl`, and the same numbers as TensorBoard events."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from idsam.common.storage import replacing
from idsam.training.loop import WriteMetrics
from idsam.workdir.events import event_writer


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
    with (
        event_writer(workdir / "tensorboard", start_step) as write_event,
        (workdir / "metrics.jsonl").open("a", buffering=1) as lines,
    ):

        def write_metrics(step: int, values: dict[str, float]) -> None:
            line = {"step": step, **values}
            # After a kill between the last scores and the result, the scores come a second time.
            if line in kept[-1:]:
                return
            lines.write(f"{json.dumps(line)}\n")
            write_event(step, values)

        yield write_metrics
