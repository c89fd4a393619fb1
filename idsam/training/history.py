"""A run's curves: `metrics.jsonl`, and the same numbers as TensorBoard events."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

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
    from tensorboardX import SummaryWriter  # Slow to import, and reports need none of it.

    kept = [line for line in read_history(workdir) if line["step"] <= start_step]
    with replacing(workdir / "metrics.jsonl") as file:
        file.writelines(f"{json.dumps(line)}\n".encode() for line in kept)
    with (
        SummaryWriter(
            str((workdir / "tensorboard").absolute()), purge_step=start_step + 1
        ) as board,
        (workdir / "metrics.jsonl").open("a", buffering=1) as lines,
    ):

        def record(step: int, values: dict[str, float]) -> None:
            line = {"step": step, **values}
            if line not in kept[-1:]:  # A kill can fall between the last scores and the result.
                lines.write(f"{json.dumps(line)}\n")
                for name, value in values.items():
                    board.add_scalar(name, value, step)

        yield record
