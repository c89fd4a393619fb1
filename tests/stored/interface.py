"""idsam's public interface as plain data.

Run against a release, it writes what tests/test_released.py holds later ones to:

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python interface.py > interface.json
"""

import contextlib
import dataclasses
import hashlib
import inspect
import io
import json
import re
import shlex
import typing

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict

import idsam
import idsam.cli
import idsam.models
from idsam.cli.arguments import parse

CONFIGS = (
    *("cifar100_pyramidnet", "cifar100_wrn", "cifar10_pyramidnet", "cifar10_wrn"),
    *("cifar10_wrn_small", "custom", "gaussian_mlp", "imagenet_resnet152", "mnist_ensnet"),
    *("mnist_ensnet_small", "pretrained", "quickstart", "svhn_wrn", "table"),
)

# Each command with only what it requires, which shows the defaults, and then with every flag.
COMMAND_LINES = (
    "estimate data",
    "estimate data --k=5,20 --json --plot=a.png --per-class --local=a.csv --anchors=7"
    " --max-samples=9 --repeats=2 --seed=3 --memory-budget=2GB --no-cache --image-size=16"
    " --labels=y --key=x --layout=grey --data-dir=sets",
    "estimate data --method=twonn --metric=cosine --features=model --save-features=a.npy"
    " --allow-code --encoding=cp1252 --decimal=, --identifier=id --ignore=a,b --numbers=c"
    " --categories=d --scale=none",
    "estimate data --methods=twonn,mle --reference=other --missing=-1",
    "train --config=custom",
    "train --config custom --workdir=run --distributed --coordinator=localhost:1234"
    " --num-processes=2 --process-id=1 --config.seed=1 --config.sam.rho 0.1",
    "predict run data",
    "predict run data --samples=4 --seed=3 --split=train --key=x --layout=grey --data-dir=sets",
    "predict run data --allow-code --encoding=cp1252 --decimal=, --identifier=id",
    "predict run data --allow-other-range",
    "export run model.safetensors",
    "layers model data",
    "layers model data --k=5 --json --plot=a.png --max-samples=9 --seed=3 --memory-budget=2GB"
    " --image-size=16 --allow-code --key=x --layout=grey --data-dir=sets --encoding=cp1252"
    " --decimal=, --identifier=id",
    "sweep --config=custom --workdir=sweep",
    "sweep --config=custom --workdir=sweep --vary=sam.rho=0,0.05 --vary=model.width=1,2",
    "sweep --config=custom --workdir=sweep --estimate",
    "sweep --config=custom --workdir=sweep --seeds=2 --scenarios=full,tenth --keep-probs=0.1,0.9"
    " --p-prime-as-drop --baseline-as-keep --shard=1/4 --plan-only --config.seed=1",
    "report sweep",
    "complexity --workdir=run",
    "complexity --config=gaussian_mlp --workdir=study --examples=9 --source=data --config.seed=1",
)

# Checkpoints find their arrays by name. These variants show every name that a model can have.
MODELS = {
    "WideResNet": {"depth": 10, "width": 2, "shortcut": "projection"},
    "PyramidNet": {"depth": 11, "alpha": 12},
    "ResNet": {"depth": 50},
    "EnsNet": {"scale": 1 / 64, "dense_units": 4},
    "MLP": {},
}


def as_json(value):
    """The value as it comes back from JSON, with any other object as its text."""
    return json.loads(json.dumps(value, default=str))


def parameters(function):
    """Each parameter as a signature shows it, without its type: `k`, `k=20` or `*, k=20`."""
    is_module = inspect.isclass(function) and issubclass(function, nn.Module)
    added_by_flax = ("parent", "name") if is_module else ()
    return [
        ("*, " if each.kind is each.KEYWORD_ONLY else "") + str(each.replace(annotation=each.empty))
        for each in inspect.signature(function).parameters.values()
        if each.name not in added_by_flax and each.name[0] != "_"
    ]


def signatures():
    """Of every public function and class, and of the classes' own public methods."""
    public = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (idsam, idsam.models)
        for name in module.__all__
    }
    found = {"idsam.cli.main": parameters(idsam.cli.main)}
    for name, value in public.items():
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        if is_error or not callable(value):
            continue
        found[name] = parameters(value)
        for method, function in vars(value).items() if inspect.isclass(value) else ():
            if inspect.isfunction(function) and (method == "__call__" or method[0] != "_"):
                found[f"{name}.{method}"] = parameters(function)
    return found


def returned_fields(name):
    """The fields of the record that a public function returns."""
    record = typing.get_type_hints(getattr(idsam, name))["return"]
    record = (typing.get_args(record) or [record])[0]  # Of a list, its items.
    if dataclasses.is_dataclass(record):
        return [field.name for field in dataclasses.fields(record) if field.name[0] != "_"]
    return list(record._fields)


def parsed(line):
    return as_json(vars(parse(shlex.split(line))))


def config_fields(config):
    return as_json(flatten_dict(config.to_dict(), sep="."))


def variables_digest(name):
    """Stands for the names and shapes of a model's variables."""
    model = getattr(idsam.models, name)(num_classes=3, **MODELS[name])
    shapes = jax.eval_shape(
        lambda: model.init(jax.random.key(0), jnp.zeros((1, 8, 8, 3)), train=False)
    )
    listing = sorted((path, leaf.shape) for path, leaf in flatten_dict(shapes, sep="/").items())
    return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]


def _check_that_the_lines_use_every_flag():
    for command in {line.split()[0] for line in COMMAND_LINES}:
        with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
            parse([command, "--help"])
        declared = set(re.findall(r"^  (--[\w-]+)", text.getvalue(), re.MULTILINE))
        lines = " ".join(line for line in COMMAND_LINES if line.startswith(command))
        assert declared <= set(re.findall(r"--[\w-]+", lines)), command


def _differences_from(defaults, name):
    fields = config_fields(idsam.load_config(name))
    if name == "gaussian_mlp":  # The study has fields of its own.
        return fields
    return {field: value for field, value in fields.items() if value != defaults[field]}


if __name__ == "__main__":
    _check_that_the_lines_use_every_flag()
    defaults = config_fields(idsam.default_config())
    returning = (
        *("intrinsic_dimension", "layer_dimensions", "load_model", "measure_run", "predict"),
        *("report", "sharpness", "train"),
    )
    interface = {
        "names": {module.__name__: module.__all__ for module in (idsam, idsam.models)},
        "signatures": signatures(),
        "returned_fields": {name: returned_fields(name) for name in returning},
        "command_lines": {line: parsed(line) for line in COMMAND_LINES},
        "defaults": defaults,
        "configs": {name: _differences_from(defaults, name) for name in CONFIGS},
        "variables": {name: variables_digest(name) for name in MODELS},
    }
    print(json.dumps(interface, indent=1))
