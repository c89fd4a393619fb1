"""A work directory's records: what was asked, what followed from the data, and the result."""

import dataclasses
import hashlib
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from idsam.common.errors import InputError
from idsam.common.storage import read_json, write_json
from idsam.runs.config import FREE_FIELDS, changed_fields

_MAX_NAME_LENGTH = 120


@dataclass(frozen=True)
class Resolved:
    """What a run found in its data. It is stored in `config.json`, beside the config."""

    data_fingerprint: str
    class_names: list[str]
    image_shape: list[int]
    pixels: dict[str, Any]
    total_steps: int
    intrinsic_dimension: float | None
    p_prime: float | None
    keep_prob: float
    drop_rate: float


@dataclass(frozen=True)
class Summary:
    """A finished run, as in `result.json`. Scores are taken with dropout and augmentation off."""

    intrinsic_dimension: float | None  # None if the keep probability was given.
    id_method: str
    id_k: int
    p_prime: float | None
    keep_prob: float
    drop_rate: float
    steps: int
    total_steps: int  # The schedule's length; `steps` is less if `max_steps` ended the run.
    num_examples: dict[str, int]
    train_loss: float
    train_accuracy: float
    validation_loss: float | None
    validation_accuracy: float | None
    test_loss: float
    test_accuracy: float
    test_calibration_error: float
    test_calibration: list[dict[str, float]]
    environment: dict[str, str]
    test_balanced_accuracy: float | None = None  # The mean of the classes' recalls.
    test_confusion: list[list[int]] | None = None  # [true class, predicted class, count].
    class_names: list[str] | None = None

    def reached(self, max_steps: int | None) -> bool:
        """Whether this is where a run with that limit ends."""
        return self.steps == min(max_steps or self.total_steps, self.total_steps)


@contextmanager
def exclusive(workdir: Path) -> Iterator[None]:
    """Hold the directory. The system lets go of the lock when its process dies."""
    try:
        workdir.mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(workdir / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise BusyError(
            f"Another process is working in {workdir}. Stop it, or choose another --workdir."
        ) from error
    except OSError as error:
        raise InputError(f"{workdir} cannot be written ({error}). Choose another.") from error
    with held:
        yield


class BusyError(InputError):
    """Another process holds the directory."""


def write_config(workdir: Path, config: ConfigDict, resolved: Resolved) -> None:
    record = {**config.to_dict(), "resolved": dataclasses.asdict(resolved)}
    write_json(workdir / "config.json", record)


def read_config(workdir: Path) -> tuple[dict[str, Any], Resolved] | None:
    if not (workdir / "config.json").exists():
        return None
    fields = read_json(workdir / "config.json")
    resolved = Resolved(**fields.pop("resolved"))
    return fields, resolved


def write_summary(workdir: Path, summary: Summary) -> None:
    write_json(workdir / "result.json", dataclasses.asdict(summary))


def read_summary(workdir: Path) -> Summary | None:
    path = workdir / "result.json"
    return Summary(**read_json(path)) if path.exists() else None


def write_divergence(workdir: Path, step: int) -> None:
    write_json(workdir / "diverged.json", {"step": step})


def read_divergence(workdir: Path) -> int | None:
    path = workdir / "diverged.json"
    return read_json(path)["step"] if path.exists() else None


def check_same_data(workdir: Path, stored_fingerprint: str, fingerprint: str) -> None:
    if stored_fingerprint != fingerprint:
        raise InputError(
            f"{workdir} was started on other data. Point data.source at the same data, or choose "
            "another --workdir."
        )


def check_same_settings(
    workdir: Path, stored: Mapping[str, Any], config: Any, free: Collection[str] = FREE_FIELDS
) -> None:
    """Refuse to go on in a directory under settings that would give another result."""
    changes = changed_fields(stored, config)
    if defining := {name: pair for name, pair in changes.items() if name not in free}:
        listing = "; ".join(f"{name} was {old}, now {new}" for name, (old, new) in defining.items())
        raise InputError(
            f"{workdir} was started with other settings: {listing}. Restore them, or choose "
            "another --workdir."
        )


def default_workdir(config_name: str, overrides: Mapping[str, Any]) -> Path:
    """`runs/CONFIG,FIELD=VALUE,...`, from the overrides that make it another run."""
    parts = [config_name]
    for name, value in sorted(overrides.items()):
        if name == "data.source":
            parts.append(f"data={Path(str(value)).name}")
        elif name not in FREE_FIELDS or name in ("data.key", "data.labels"):
            parts.append(f"{name}={value}")
    label = re.sub(r"[^\w.,=+-]", "_", ",".join(parts))
    if len(label.encode()) > _MAX_NAME_LENGTH:
        start = label.encode()[: _MAX_NAME_LENGTH - 9].decode(errors="ignore")
        label = f"{start}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
    return Path("runs", label)
