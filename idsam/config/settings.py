"""Every config field with its type and its default. docs/configs.md explains each."""

from dataclasses import dataclass, field
from typing import Any

from idsam.rules.constants import AutoConstants

SEARCH = "search"  # The `dropout.rule` that takes several runs.
NO_RULE = "none"  # The `dropout.rule` that keeps every unit.
VALIDATION_SPLIT = "data.validation_fraction"  # A sweep has a default of its own for it.
OPTIONS = "model.options"  # The one group of fields whose names the user chooses.


@dataclass(frozen=True)
class DataSettings:
    source: str | None = None
    test_source: str | None = None
    key: str | None = None
    labels: str | None = None
    test_labels: str | None = None
    unlabelled: tuple[str, ...] = ()
    groups: str | None = None
    blank_groups: str | None = None
    test_groups: str | None = None
    questions: str = "ask"
    layout: str | None = None
    dir: str | None = None
    extra_split: str | None = None
    image_size: int | None = None
    max_image_size: int | None = None
    scale: str | None = None
    ignore: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    identifier: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    mark_missing: bool = True
    fraction: float = 1.0
    train_size: int | None = None
    test_fraction: float = 0.2
    validation_fraction: float = 0.0
    split_by: str = "groups"
    split_seed: int = 0
    device_memory: str = "2GB"


@dataclass(frozen=True)
class AugmentSettings:
    random_resized_crop: bool = False
    autoaugment: str = "none"
    rotation: float = 0.0
    zoom: float = 0.0
    shift: float = 0.0
    shear: float = 0.0
    flip: bool = False
    crop_padding: int = 0
    cutout: int = 0
    mixup: float = 0.0
    cutmix: float = 0.0


@dataclass(frozen=True)
class ModelSettings:
    name: str = "wrn"
    depth: int = 16
    width: int = 2
    shortcut: str = "pad"
    alpha: int = 200
    bottleneck: bool = True
    shake_drop: bool = False
    scale: float = 1.0
    dense_units: int = 512
    hidden: tuple[int, ...] = (256, 256)
    pretrained: str | None = None
    freeze: bool = False
    options: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class OptimizerSettings:
    name: str = "sgd"
    learning_rate: float = 0.1
    schedule: str = "cosine"
    warmup_steps: int = 0
    momentum: float = 0.9
    weight_decay: float | None = 5e-4
    clip_norm: float = 5.0
    label_smoothing: float = 0.0
    class_weights: str = "none"
    trunk_factor: float = 0.01


@dataclass(frozen=True)
class SamSettings:
    rho: float | None = None
    m: int = 32
    adaptive: bool = False
    every: int = 1


@dataclass(frozen=True)
class DimensionSettings:
    k: int = 5
    method: str = "pope"
    value: float | None = None
    scope: str = "train"
    max_samples: int | None = None
    repeats: int = 1
    memory_budget: str | None = None


@dataclass(frozen=True)
class DropoutSettings:
    rule: str = "auto"
    keep_prob: float | None = None
    p_prime_is: str = "keep"
    position: str = "block"
    baseline_drop_rate: float = 0.3


@dataclass(frozen=True)
class EvalSettings:
    times: int = 10
    batch_size: int = 100
    max_examples: int | None = None
    train_examples: int = 1000


@dataclass(frozen=True)
class CheckpointSettings:
    every_seconds: float = 300.0
    every_steps: int | None = None


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    num_epochs: int | None = 30
    max_steps: int | None = None
    batch_size: int | None = 32
    scenario: str = "full"
    precision: str = "float32"
    log_every_steps: int = 50
    data: DataSettings = DataSettings()
    augment: AugmentSettings = AugmentSettings()
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    sam: SamSettings = SamSettings()
    id: DimensionSettings = DimensionSettings()
    dropout: DropoutSettings = DropoutSettings()
    auto: AutoConstants = field(default_factory=AutoConstants)
    eval: EvalSettings = EvalSettings()
    checkpoint: CheckpointSettings = CheckpointSettings()

    @property
    def rule(self) -> str | None:
        """The rule that chooses the keep probability, unless that is given."""
        return self.dropout.rule if self.dropout.keep_prob is None else None

    @property
    def model_keywords(self) -> dict[str, Any]:
        """Every keyword that a model might take."""
        others = {"dtype": self.precision, "dropout_position": self.dropout.position}
        return vars(self.model) | others


# These change where the data lies, how long a run goes on or what it logs, but not its result.
FREE_FIELDS = frozenset(
    {
        *("max_steps", "log_every_steps", "checkpoint.every_seconds", "checkpoint.every_steps"),
        *("data.source", "data.test_source", "data.key", "data.labels", "data.test_labels"),
        *("data.layout", "data.dir", "data.encoding", "data.device_memory", "id.memory_budget"),
        *("eval.times", "eval.batch_size", "dropout.baseline_drop_rate"),
    }
)
