"""How a published model wants its pictures, from timm's config or a processor of transformers."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from idsam.data.images.framing import Framing
from idsam.models.pretrained.variants import UnsupportedVariant, require

_CROP_SHARE = 0.875  # The default of both libraries.
_CONVNEXT_SQUASHES_FROM = 384


class Processor(NamedTuple):
    framing: Framing
    mean: list[float]  # By channel, of values from 0 to 1.
    std: list[float]


def timm_processor(config: Mapping[str, Any]) -> Processor:
    side, squashes = config["input_size"][-1], config.get("crop_mode") == "squash"
    require(
        config, {"input_size": [3, side, side], "crop_mode": "squash" if squashes else "center"}
    )
    resample = int(Image.Resampling[config["interpolation"].upper()])
    scaled = math.floor(side / (config.get("crop_pct") or _CROP_SHARE))
    return Processor(Framing(side, scaled, resample, True, squashes), config["mean"], config["std"])


def transformers_processor(config: Mapping[str, Any]) -> Processor:
    require(config, {"do_resize": True})
    white = 255 * (config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1)
    normalises = config.get("do_normalize", True)
    statistics = (config["image_mean"], config["image_std"]) if normalises else (0, 1)
    mean, std = (np.broadcast_to(each, 3) / white for each in statistics)
    return Processor(_framing(config), mean.tolist(), std.tolist())


def _framing(config: Mapping[str, Any]) -> Framing:
    """Each class of processor reads the same keys in its own way."""
    name = config.get("image_processor_type") or config.get("feature_extractor_type") or ""
    kind = re.sub("(ImageProcessor|FeatureExtractor).*", "", name)
    kind = kind or ("ConvNext" if config.get("crop_pct") else "Bit")
    if kind not in ("ConvNext", "Bit", "ViT"):
        raise UnsupportedVariant(f"its processor is a {name}")
    size, resample = config["size"], config["resample"]
    squashes = kind == "ViT" if isinstance(size, int) else not size.get("shortest_edge")
    scaled = _side(size)
    if kind == "ConvNext" and scaled >= _CONVNEXT_SQUASHES_FROM:
        return Framing(scaled, scaled, resample, squashes=True)
    if kind == "ConvNext":
        return Framing(scaled, int(scaled / (config.get("crop_pct") or _CROP_SHARE)), resample)
    crops = config.get("do_center_crop", kind == "Bit")
    side = _side(config["crop_size"]) if crops else scaled
    if side > scaled or config.get("do_pad") or not (crops or squashes):
        raise UnsupportedVariant("its processor pads pictures, or leaves them oblong")
    return Framing(side, scaled, resample, squashes=squashes)


def _side(size: int | Mapping[str, int | None]) -> int:
    sides = {size} if isinstance(size, int) else {side for side in size.values() if side}
    if len(sides) != 1:
        raise UnsupportedVariant(f"its processor's size, {size}, is no square")
    return sides.pop()
