"""A published model: what its configs say, and its weights as the variables of our module."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, path_aware_map
from safetensors import SafetensorError, safe_open

from idsam.common.errors import InputError
from idsam.common.phrases import listed
from idsam.data.images.framing import Framing
from idsam.models.pretrained import dinov2, resnet
from idsam.models.pretrained.hub import WEIGHTS, Origin, find_origin
from idsam.models.pretrained.processors import timm_processor, transformers_processor
from idsam.models.pretrained.variants import UnsupportedVariant

_NO_PART_OF_TRUNK = re.compile(r"^(fc|classifier)\.|\.(num_batches_tracked|mask_token)$")


class Family(NamedTuple):
    trunk: Callable[..., nn.Module]
    options: Callable[[Mapping[str, Any]], dict[str, Any] | None]  # None for another's config.
    published_name: Callable[[tuple[str, ...]], str]
    prefix: str = ""  # Before every name, in a file that holds a classifier too.


FAMILIES = {
    "timm_resnet": Family(resnet.ResNetTrunk, resnet.timm_options, resnet.timm_name),
    "resnet": Family(
        resnet.ResNetTrunk, resnet.transformers_options, resnet.transformers_name, "resnet."
    ),
    "dinov2": Family(dinov2.Dinov2Trunk, dinov2.dinov2_options, dinov2.dinov2_name, "dinov2."),
}


@dataclass(frozen=True)
class Backbone:
    """Plain values, which a run stores. They rebuild the module without the published files."""

    origin: Origin
    sha256: str  # Of the weights' file.
    family: str
    options: dict[str, Any]
    framing: Framing
    mean: list[float]  # By channel, of values from 0 to 1.
    std: list[float]

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Backbone":
        parts = {"origin": Origin(**record["origin"]), "framing": Framing(**record["framing"])}
        return cls(**{**record, **parts})

    def trunk(self) -> nn.Module:
        hashable = {k: tuple(v) if isinstance(v, list) else v for k, v in self.options.items()}
        return FAMILIES[self.family].trunk(**hashable)

    def weights(self) -> dict[str, Any]:
        """The trunk's variables."""
        path = self.origin.file(WEIGHTS)
        if _digest(path) != self.sha256:
            raise InputError(
                f"The weights of {self.origin.name} are no longer those that this run began from. "
                "Restore them, or train again in another --workdir."
            )
        with _opened(path) as file:
            return dict(path_aware_map(functools.partial(self._read, file), self._shapes()))

    def check_all_tensors_are_used(self) -> None:
        """One that is left over belongs to a layer that our module lacks."""
        family = FAMILIES[self.family]
        used = {family.published_name(path[1:]) for path in flatten_dict(self._shapes())}
        with _opened(self.origin.file(WEIGHTS)) as file:
            names = {name.removeprefix(family.prefix) for name in file.keys()}  # noqa: SIM118
        if unused := sorted(name for name in names - used if not _NO_PART_OF_TRUNK.search(name)):
            raise UnsupportedVariant(f"it has no use for the tensors {listed(unused, 3)}")

    def _shapes(self) -> Any:
        pictures = jnp.zeros((1, *self.framing.shape))
        return jax.eval_shape(self.trunk().init, jax.random.key(0), pictures)

    def _read(self, file: Any, path: tuple[str, ...], like: Any) -> np.ndarray:
        family = FAMILIES[self.family]
        name = family.published_name(path[1:])
        array = file.get_tensor(name if name in file.keys() else family.prefix + name)  # noqa: SIM118
        if path[-1] == "kernel":  # PyTorch has the outputs first, then the inputs.
            array = array.transpose(*range(2, array.ndim), 1, 0)
        if array.shape != like.shape:
            raise InputError(
                f"{name} of {self.origin.name} has another shape than its config says."
            )
        return np.ascontiguousarray(array, np.float32)


def find_backbone(name: str, side: int | None = None) -> Backbone:
    """By its hub name or its folder. `side` takes the place of the published picture size."""
    origin = find_origin(name)
    config = origin.read("config.json")
    try:
        family, options = _architecture(name, config)
        if "pretrained_cfg" in config:
            framing, mean, std = timm_processor(config["pretrained_cfg"])
        else:
            framing, mean, std = transformers_processor(origin.read("preprocessor_config.json"))
        if side and side < (smallest := options.get("patch_size", 1)):
            raise InputError(f"{name} needs pictures of at least {smallest} x {smallest} pixels.")
        sha256, framing = _digest(origin.file(WEIGHTS)), framing.at(side or framing.side)
        backbone = Backbone(origin, sha256, family, options, framing, mean, std)
        backbone.check_all_tensors_are_used()
    except UnsupportedVariant as error:
        raise InputError(
            f"{name} is a variant that idsam cannot compute: {error}. Take a plain model, such "
            "as timm/resnet18.a1_in1k, or compute the features yourself and give those as the data."
        ) from error
    except (KeyError, TypeError) as error:
        raise InputError(f"The config of {name} is incomplete or unusual ({error!r}).") from error
    return backbone


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "numpy") as file:
            yield file
    except SafetensorError as error:
        raise InputError(f"{path} does not hold the model's weights ({error}).") from error


def _architecture(name: str, config: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    for family_name, family in FAMILIES.items():
        if options := family.options(config):
            return family_name, options
    kind = config.get("architecture") or config.get("model_type") or "unknown"
    raise InputError(
        f"The architecture of {name} ({kind}) is not supported. idsam has the plain ResNets of "
        "timm and microsoft, such as timm/resnet18.a1_in1k, and DINOv2, such as "
        "facebook/dinov2-small."
    )


def _digest(path: Path) -> str:
    """Every run of a sweep asks for it, so a file is read again only once it has changed."""
    status = path.stat()
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _digest_at(path, stamp)


@functools.cache
def _digest_at(path: Path, stamp: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
