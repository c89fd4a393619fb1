"""The ResNets of timm and of transformers, up to their pooled features."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from idsam.models.dropout import Dropout, KeepProb
from idsam.models.layers import conv
from idsam.models.named_layers import Layer
from idsam.models.pooling import max_pool
from idsam.models.pretrained.variants import require

_TIMM_DEPTHS = {
    "resnet18": (2, 2, 2, 2),
    "resnet26": (2, 2, 2, 2),
    "resnet34": (3, 4, 6, 3),
    "resnet50": (3, 4, 6, 3),
    "resnet101": (3, 4, 23, 3),
    "resnet152": (3, 8, 36, 3),
    "resnet200": (3, 24, 36, 3),
}
# Of timm's `model_args`, those that change nothing in a trained trunk, and the others' defaults.
_TIMM_HARMLESS = {"num_classes", "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last"}
_TIMM_DEFAULTS = {
    **{"in_chans": 3, "output_stride": 32, "global_pool": "avg", "act_layer": "relu"},
    **{"cardinality": 1, "base_width": 64, "stem_type": "", "avg_down": False},
}
_LEAVES = {
    **{"kernel": "weight", "scale": "weight", "bias": "bias"},
    **{"mean": "running_mean", "variance": "running_var"},
}


class FixedNorm(nn.Module):
    """Batch norm that keeps the published statistics, so that no batch is too small for it."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = x.shape[-1:]
        mean = self.variable("statistics", "mean", jnp.zeros, shape).value
        variance = self.variable("statistics", "variance", jnp.ones, shape).value
        gain = self.param("scale", nn.initializers.ones, shape) * jax.lax.rsqrt(variance + 1e-5)
        shift = self.param("bias", nn.initializers.zeros, shape) - mean * gain
        return (x * gain + shift).astype(x.dtype)


def _conv_and_norm(x: jax.Array, features: int, size: int, stride: int, name: str) -> jax.Array:
    x = conv(x, features, size, stride, padding=size // 2, name=f"conv_{name}")
    return FixedNorm(name=f"norm_{name}")(x)


class ResidualBlock(nn.Module):
    features: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array, keep_prob: KeepProb) -> jax.Array:
        if self.bottleneck:
            y = nn.relu(_conv_and_norm(x, self.features // 4, 1, 1, "0"))
            y = nn.relu(_conv_and_norm(y, self.features // 4, 3, self.stride, "1"))
            y = _conv_and_norm(Dropout()(y, keep_prob), self.features, 1, 1, "2")
        else:
            y = nn.relu(_conv_and_norm(x, self.features, 3, self.stride, "0"))
            y = _conv_and_norm(Dropout()(y, keep_prob), self.features, 3, 1, "1")
        if self.stride > 1 or x.shape[-1] != self.features:
            x = _conv_and_norm(x, self.features, 1, self.stride, "shortcut")
        return nn.relu(x + y)


class ResNetTrunk(nn.Module):
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    bottleneck: bool
    stem_width: int = 64

    @nn.compact
    def __call__(self, images: jax.Array, keep_prob: KeepProb = None) -> jax.Array:
        x = nn.relu(_conv_and_norm(images, self.stem_width, 7, 2, "stem"))
        x = Layer(name="stem")(max_pool(x, size=3, stride=2, padding=1))
        for stage, (depth, width) in enumerate(zip(self.depths, self.widths, strict=True)):
            for block in range(depth):
                stride = 2 if stage > 0 and block == 0 else 1
                name = f"{stage}_{block}"
                x = ResidualBlock(width, stride, self.bottleneck, name=name)(x, keep_prob)
            x = Layer(name=f"stage{stage + 1}")(x)
        return x.mean(axis=(1, 2), dtype=jnp.float32)


def timm_options(config: Mapping[str, Any]) -> dict[str, Any] | None:
    if config.get("architecture") not in _TIMM_DEPTHS:
        return None
    bottleneck = config["architecture"] not in ("resnet18", "resnet34")
    widths = (256, 512, 1024, 2048) if bottleneck else (64, 128, 256, 512)
    depths = _TIMM_DEPTHS[config["architecture"]]
    given = {"global_pool": config.get("global_pool", "avg"), **(config.get("model_args") or {})}
    changing = {name: value for name, value in given.items() if name not in _TIMM_HARMLESS}
    require(changing, dict.fromkeys(changing) | _TIMM_DEFAULTS | {"layers": list(depths)})
    return {"depths": depths, "widths": widths, "bottleneck": bottleneck}


def transformers_options(config: Mapping[str, Any]) -> dict[str, Any] | None:
    if config.get("model_type") != "resnet":
        return None
    strides = {"downsample_in_first_stage": False, "downsample_in_bottleneck": False}
    require(config, {"hidden_act": "relu", **strides})
    return {
        "depths": tuple(config["depths"]),
        "widths": tuple(config["hidden_sizes"]),
        "bottleneck": config["layer_type"] == "bottleneck",
        "stem_width": config["embedding_size"],
    }


def timm_name(path: tuple[str, ...]) -> str:
    """The published name of one of the module's arrays."""
    *block, module, leaf = path
    kind, unit = module.split("_")
    if unit == "shortcut":
        part = "downsample.0" if kind == "conv" else "downsample.1"
    else:
        part = f"{'conv' if kind == 'conv' else 'bn'}{1 if unit == 'stem' else int(unit) + 1}"
    if block:
        stage, number = map(int, block[0].split("_"))
        part = f"layer{stage + 1}.{number}.{part}"
    return f"{part}.{_LEAVES[leaf]}"


def transformers_name(path: tuple[str, ...]) -> str:
    *block, module, leaf = path
    kind, unit = module.split("_")
    part = "embedder.embedder"
    if block:
        stage, number = block[0].split("_")
        within = unit if unit == "shortcut" else f"layer.{unit}"
        part = f"encoder.stages.{stage}.layers.{number}.{within}"
    return f"{part}.{'convolution' if kind == 'conv' else 'normalization'}.{_LEAVES[leaf]}"
