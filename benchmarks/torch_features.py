"""The published models in PyTorch, as the peer of the features' speed and of their values."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn import functional

Features = Callable[[torch.Tensor], torch.Tensor]


def torch_features(name: str) -> Features:
    """From standardised (batch, channels, height, width) pictures."""
    if name.startswith("timm/"):
        return _timm_resnet(load_file(hf_hub_download(name, "model.safetensors")))
    import transformers

    model = transformers.AutoModel.from_pretrained(name).eval()
    return lambda images: model(images).pooler_output.flatten(1)


def _timm_resnet(weights: dict[str, Any]) -> Features:
    """timm itself needs torchvision. The weights' names and shapes give the whole net."""

    def unit(x: torch.Tensor, conv: str, norm: str, stride: int) -> torch.Tensor:
        kernel = weights[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        leaves = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{leaf}"] for leaf in leaves))

    def block(x: torch.Tensor, name: str, stride: int) -> torch.Tensor:
        strides = (1, stride, 1) if f"{name}.conv3.weight" in weights else (stride, 1)
        y = x
        for number, own in enumerate(strides, start=1):
            y = unit(
                y.relu_() if number > 1 else y, f"{name}.conv{number}", f"{name}.bn{number}", own
            )
        if f"{name}.downsample.0.weight" in weights:
            x = unit(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return y.add_(x).relu_()

    def features(images: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(unit(images, "conv1", "bn1", 2).relu_(), 3, 2, 1)
        for stage, number in itertools.product(range(1, 5), range(36)):
            if f"layer{stage}.{number}.conv1.weight" in weights:
                x = block(x, f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1)
        return x.mean(dim=(2, 3))

    return features
