"""A work directory's records: what was asked, what followed from the data, and the result."""

import dataclasses
import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from idsam.common.errors import InputError
from idsam.common.storage import DamagedError, read_json, write_json
from idsam.config.fields import changed_fields
from idsam.config.migrations import CONFIG_MIGRATIONS
from idsam.config.settings import FREE_FIELDS, Settings
from idsam.models.pretrained.backbone import Backbone
from idsam.workdir import checkpoints

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Resolved:
    """What a run found in its data. It is stored in `config.json`, beside the config."""

    data_fingerprint: str
    class_names: list[str]
    example_shape: list[int]  # As the model sees it.
    preprocessor: dict[str, Any]
    total_steps: int
    intrinsic_dimension: float | None
    p_prime: float | None
    keep_prob: float  # With `rule_memory`, the rule's first state.
    drop_rate: float
    rule_memory: dict[str, float] = dataclasses.field(default_factory=dict)
    files_fingerprint: str | None = None
    pretrained: dict[str, Any] | None = None  # The weights that the run began from.

    @property
    def backbone(self) -> Backbone | None:
        return Backbone.from_record(self.pretrained) if self.pretrained else None


@dataclass(frozen=True)
class Summary:
    """A finished run, as in `result.json`. Scores are taken with dropout and augmentation off.

    The scores of a split that the run does not have are None.
    """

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
    test_loss: float | None
    test_accuracy: float | None
    test_calibration_error: float | None
    test_calibration: list[dict[str, float]]
    environment: dict[str, str]
    test_balanced_accuracy: float | None = None  # The mean of the classes' recalls.
    test_confusion: list[list[int]] | None = None  # [true class, predicted class, count].
    class_names: list[str] | None = None

    def reached(self, max_steps: int | None) -> bool:
        """Whether this is where a run with that limit ends."""
        return self.steps == min(max_steps or self.total_steps, self.total_steps)


def config_record(settings: Settings, resolved: Resolved) -> dict[str, Any]:
    """What `config.json` holds."""
    return {**dataclasses.asdict(settings), "resolved": dataclasses.asdict(resolved)}


def read_config(workdir: Path) -> tuple[dict[str, Any], Resolved] | None:
    """The fields and findings of the run in `workdir`, if one has begun there."""
    path = workdir / "config.json"
    try:
        fields = read_json(path, CONFIG_MIGRATIONS)
    except (FileNotFoundError, NotADirectoryError, DamagedError) as error:
        steps = checkpoints.saved_steps(workdir)
        if not steps and (not path.exists() or _is_blank(path)):
            return None
        if not steps or not (copy := checkpoints.read_notes(workdir, steps[-1]).config):
            raise InputError(
                f"{path} is missing or damaged. Restore it from a copy, or start again in "
                "another --workdir."
            ) from error
        log.warning("%s is missing or damaged, so the last checkpoint's copy is used", path)
        fields = copy
    if "resolved" not in fields:
        raise InputError(f"{path} is a config, but no run's. Choose another --workdir.")
    resolved = Resolved(**fields.pop("resolved"))
    return fields, resolved


def write_summary(workdir: Path, summary: Summary) -> None:
    write_json(workdir / "result.json", dataclasses.asdict(summary))


def read_summary(workdir: Path) -> Summary | None:
    path = workdir / "result.json"
    return Summary(**read_json(path)) if path.exists() and not _is_blank(path) else None


def finished_summary(workdir: Path, max_steps: int | None) -> Summary | None:
    """The result, if the run has nothing left to do under that limit."""
    summary = read_summary(workdir)
    return summary if summary and summary.reached(max_steps) else None


def write_divergence(workdir: Path, step: int) -> None:
    write_json(workdir / "diverged.json", {"step": step})


def read_divergence(workdir: Path) -> int | None:
    path = workdir / "diverged.json"
    return read_json(path)["step"] if path.exists() and not _is_blank(path) else None


def check_same_settings(
    workdir: Path, stored: Any, settings: Any, free: Collection[str] = FREE_FIELDS
) -> None:
    """Refuse to go on in a directory under settings that would give another result."""
    changes = changed_fields(stored, settings)
    if defining := {name: pair for name, pair in changes.items() if name not in free}:
        listing = "; ".join(f"{name} was {old}, now {new}" for name, (old, new) in defining.items())
        raise InputError(
            f"{workdir} was started with other settings: {listing}. Restore them, or choose "
            "another --workdir."
        )


def _is_blank(path: Path) -> bool:
    """A power cut or a sync client can leave a file empty, or full of zeros."""
    return not path.read_bytes().strip(b"\0 \r\n")
