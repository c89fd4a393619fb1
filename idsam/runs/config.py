"""Every config field with its default, and the ways to get a config."""

import copy
import difflib
import os
import runpy
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags
from ml_collections import ConfigDict, config_flags
from ml_collections.config_dict import placeholder

from idsam.common.errors import InputError
from idsam.common.storage import read_json

# These change where the data lies, how long a run goes on or what it logs, but not its result.
FREE_FIELDS = frozenset(
    {
        *("max_steps", "log_every_steps", "checkpoint.every_seconds", "checkpoint.every_steps"),
        *("data.source", "data.key", "data.labels", "data.layout", "data.dir"),
        *("data.device_memory", "id.memory_budget", "eval.times", "eval.batch_size"),
        "dropout.baseline_drop_rate",
    }
)


def default_config() -> ConfigDict:
    """A small WideResNet with SAM, and no data source. docs/configs.md explains each field."""
    fields = {
        "seed": 0,
        "num_epochs": 30,
        "max_steps": placeholder(int),
        "batch_size": 32,
        "scenario": "full",
        "precision": "float32",
        "log_every_steps": 50,
        "data": {
            "source": placeholder(str),
            "key": placeholder(str),
            "labels": placeholder(str),
            "layout": placeholder(str),
            "dir": placeholder(str),
            "extra_split": placeholder(str),
            "image_size": placeholder(int),
            "max_image_size": placeholder(int),
            "fraction": 1.0,
            "train_size": placeholder(int),
            "test_fraction": 0.2,
            "validation_fraction": 0.0,
            "split_seed": 0,
            "device_memory": "2GB",
        },
        "augment": {
            "random_resized_crop": False,
            "autoaugment": "none",
            "rotation": 0.0,
            "zoom": 0.0,
            "shift": 0.0,
            "shear": 0.0,
            "flip": False,
            "crop_padding": 0,
            "cutout": 0,
        },
        "model": {
            "name": "wrn",
            "depth": 16,
            "width": 2,
            "shortcut": "pad",
            "alpha": 200,
            "bottleneck": True,
            "shake_drop": False,
            "scale": 1.0,
            "dense_units": 512,
        },
        "optimizer": {
            "name": "sgd",
            "learning_rate": 0.1,
            "schedule": "cosine",
            "momentum": 0.9,
            "weight_decay": 5e-4,
            "clip_norm": 5.0,
            "label_smoothing": 0.0,
        },
        "sam": {"rho": 0.05, "m": 32},
        "id": {
            "k": 5,
            "method": "pope",
            "value": placeholder(float),
            "scope": "train",
            "max_samples": placeholder(int),
            "repeats": 1,
            "memory_budget": placeholder(str),
        },
        "dropout": {
            "keep_prob": placeholder(float),
            "p_prime_is": "keep",
            "position": "block",
            "baseline_drop_rate": 0.3,
        },
        "eval": {
            "times": 10,
            "batch_size": 100,
            "max_examples": placeholder(int),
            "train_examples": 1000,
        },
        "checkpoint": {"every_seconds": 300.0, "every_steps": placeholder(int)},
    }
    return ConfigDict(fields).lock()


def shipped_configs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel holds the configs inside the package; a checkout has them beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


def load_config(name: str | os.PathLike[str]) -> ConfigDict:
    """A shipped config by name, a Python file with `get_config()`, or a run's `config.json`."""
    shipped = shipped_configs()
    path = shipped.get(os.fspath(name), Path(name).expanduser())
    if not path.is_file() or path.suffix not in (".py", ".json"):
        raise InputError(
            f"The config {os.fspath(name)!r} is no .py file, no config.json and none of: "
            f"{', '.join(shipped)}."
        )
    if path.suffix == ".json":
        return complete({key: item for key, item in read_json(path).items() if key != "resolved"})
    module = runpy.run_path(str(path))
    if "get_config" not in module:
        raise InputError(f"{path} must define get_config(), which returns a ConfigDict.")
    return ConfigDict(module["get_config"]()).lock()


def complete(config: ConfigDict | Mapping[str, Any]) -> ConfigDict:
    """A copy of a training config, with defaults for the fields that it leaves out."""
    if "sizes" in config:
        raise InputError("That config is the complexity study's. Run it with `idsam complexity`.")
    return with_fields(default_config(), dict(flatten(config)))


def with_fields(config: ConfigDict, fields: Mapping[str, Any]) -> ConfigDict:
    """A copy with some dotted fields changed."""
    changed = copy.deepcopy(config)
    for name, value in fields.items():
        _check_field(config, name)
        plain = os.fspath(value) if isinstance(value, os.PathLike) else value
        try:
            changed.update_from_flattened_dict({name: plain})
        except TypeError as error:
            raise InputError(f"{name} cannot be {value!r}. {error}") from error
    return changed


def with_flags(config: ConfigDict, arguments: Sequence[str]) -> ConfigDict:
    """A copy changed by ml-collections overrides, such as `--config.sam.rho=0.1`."""
    changed = config
    for argument in arguments:
        name, _, text = argument.removeprefix("--config.").partition("=")
        _check_field(config, name)
        if text == "None":  # ml-collections cannot unset a field.
            changed = with_fields(changed, {name: None})
            continue
        values, argv = flags.FlagValues(), ["idsam", argument]
        holder = config_flags.DEFINE_config_dict(
            "config", copy.deepcopy(changed), flag_values=values, sys_argv=argv
        )
        try:
            values(argv)
        except flags.Error as error:
            raise InputError(f"{argument} cannot be used: {error}") from error
        changed = holder.value
    return changed


def flatten(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, ConfigDict | Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def changed_fields(old: Any, new: Any) -> dict[str, tuple[Any, Any]]:
    """Fields that both have, with different values. A field added since `old` is no change."""
    before = dict(flatten(old))
    both = ((name, value) for name, value in flatten(new) if name in before)
    # JSON stores a tuple as a list.
    return {
        name: (before[name], now) for name, now in both if not np.array_equal(before[name], now)
    }


def _check_field(config: ConfigDict, name: str) -> None:
    names = [known for known, _ in flatten(config)]
    if name not in names:
        close = [known for known in names if name in known.split(".")]
        close = close or difflib.get_close_matches(name, names)
        hint = f"Did you mean {' or '.join(close)}?" if close else "See docs/configs.md."
        raise InputError(f"The config has no field {name!r}. {hint}")
