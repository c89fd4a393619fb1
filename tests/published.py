"""Tiny models with random weights, in the files and under the names that their makers use."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

PROCESSOR = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3], "resample": 3}


def write_resnet(folder, seed=0):
    """As transformers saves a classifier. It takes 16 x 16 pictures, and has 12 features."""
    shapes = {}

    def unit(name, outputs, inputs, size):
        shapes[f"resnet.{name}.convolution.weight"] = (outputs, inputs, size, size)
        for leaf in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"resnet.{name}.normalization.{leaf}"] = (outputs,)

    unit("embedder.embedder", 8, 3, 7)
    for stage, width in enumerate((8, 12)):
        unit(f"encoder.stages.{stage}.layers.0.layer.0", width, 8, 3)
        unit(f"encoder.stages.{stage}.layers.0.layer.1", width, width, 3)
    unit("encoder.stages.1.layers.0.shortcut", 12, 8, 1)
    config = {"model_type": "resnet", "depths": [1, 1], "hidden_sizes": [8, 12]}
    config |= {"layer_type": "basic", "embedding_size": 8}
    return _write(folder, config, PROCESSOR | {"size": 16, "crop_pct": 0.875}, shapes, seed)


def write_dinov2(folder, seed=0):
    """It takes 16 x 16 pictures, and has 12 features."""
    block = "encoder.layer.0"
    layers = {f"{block}.attention.attention.{name}": (12, 12) for name in ("query", "key", "value")}
    layers |= {f"{block}.attention.output.dense": (12, 12), "layernorm": (12,)}
    layers |= {f"{block}.mlp.fc1": (24, 12), f"{block}.mlp.fc2": (12, 24)}
    layers |= {f"{block}.norm1": (12,), f"{block}.norm2": (12,)}
    layers |= {"embeddings.patch_embeddings.projection": (12, 3, 4, 4)}
    shapes = {f"{name}.weight": shape for name, shape in layers.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in layers.items()}
    shapes |= {f"{block}.layer_scale{number}.lambda1": (12,) for number in (1, 2)}
    shapes |= {"embeddings.cls_token": (1, 1, 12), "embeddings.position_embeddings": (1, 37, 12)}
    config = {"model_type": "dinov2", "hidden_size": 12, "num_hidden_layers": 1, "mlp_ratio": 2}
    config |= {"num_attention_heads": 2, "layer_norm_eps": 1e-6, "patch_size": 4, "image_size": 24}
    sizes = {"size": {"shortest_edge": 18}, "crop_size": {"height": 16, "width": 16}}
    return _write(folder, config, PROCESSOR | sizes, shapes, seed)


def _write(folder, config, processor, shapes, seed):
    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)

    def draw(name, shape):
        if len(shape) == 1:
            return rng.normal(0 if name.endswith(("bias", "mean")) else 1, 0.1, shape)
        return rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    arrays = {name: draw(name, shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(arrays, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    return folder
