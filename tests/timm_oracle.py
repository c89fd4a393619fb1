"""Writes timm's features of `photos/`, and some models as timm saves them. Run as a script."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image

# PyPI's torchvision cannot load its detection operators beside a CPU build of PyTorch.
with mock.patch("torch.library.register_fake", lambda *_, **__: lambda function: function):
    import timm
    from timm.models._hub import save_for_hf

VARIANTS = {
    "silu": {"act_layer": "silu"},
    "se": {"block_args": {"attn_layer": "se"}},
    "deeper": {"layers": [3, 2, 2, 2]},
    "max": {"global_pool": "max"},
    "stride": {"output_stride": 16},
}


def save(folder, arguments, *, is_declared=True, **processor):
    model = timm.create_model("resnet18", **arguments)
    model.pretrained_cfg |= processor
    Path(folder).mkdir(parents=True)
    save_for_hf(
        model, folder, model_args=arguments if is_declared else None, safe_serialization=True
    )


@torch.inference_mode()
def features(name):
    model = timm.create_model(name, pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = torch.stack([prepare(Image.open(file)) for file in sorted(Path("photos").iterdir())])
    return model.forward_head(model.forward_features(images), pre_logits=True).numpy()


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, arguments in VARIANTS.items():
        save(f"variants/{name}", arguments)
    save("variants/undeclared", VARIANTS["se"], is_declared=False)
    save("squashed", {"drop_path_rate": 0.1, "zero_init_last": False}, crop_mode="squash")
    published = {name: features(f"hf-hub:{name}") for name in sys.argv[1:]}
    np.savez("timm.npz", squashed=features("local-dir:squashed"), **published)
