"""Writes the sets that `benchmarks.search` reads beside CIFAR-10 and MNIST.

python -m benchmarks.search_sets FOLDER_WITH_CIFAR10_NPZ [--sets gpt2 ...]

- gpt2, bert: those models' token embeddings.
- resnet18: ResNet-18's features of CIFAR-10's training images, enlarged to 64 x 64.
- minilm: MiniLM's embeddings of lines of prose, from the comments in Python's standard library.
- roberta: RoBERTa's last hidden states, for the tokens of such lines.
- digits: 500,000 generated MNIST-like rows.
"""

import argparse
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors
import torch
import transformers
from torch.nn import functional

from benchmarks.size import digit_maker
from benchmarks.torch_features import torch_features

_ROWS = 30_000


@torch.inference_mode()
def resnet18(folder: Path) -> np.ndarray:
    pictures = np.load(folder / "cifar10.npz")["x_train"]
    features = torch_features("timm/resnet18.a1_in1k")
    batches = torch.from_numpy(pictures).permute(0, 3, 1, 2).split(100)
    enlarged = (functional.interpolate((batch - 120.0) / 58, size=64) for batch in batches)
    return torch.cat([features(batch) for batch in enlarged]).numpy()


def gpt2(folder: Path) -> np.ndarray:
    return _weights("openai-community/gpt2", "wte.weight")


def bert(folder: Path) -> np.ndarray:
    return _weights("google-bert/bert-base-uncased", "bert.embeddings.word_embeddings.weight")


def minilm(folder: Path) -> np.ndarray:
    lines = sorted(_prose()[:_ROWS], key=len)  # Lines of one length need little padding.
    states = _token_states("sentence-transformers/all-MiniLM-L6-v2", lines)
    means = np.stack([tokens.mean(axis=0) for tokens in states])
    return np.random.default_rng(0).permutation(means / np.linalg.norm(means, axis=1)[:, None])


def roberta(folder: Path) -> np.ndarray:
    states = _token_states("FacebookAI/roberta-base", _prose()[: _ROWS // 12])
    return np.concatenate(list(states))[:_ROWS]


def digits(folder: Path) -> np.ndarray:
    make_a_hundred, rng = digit_maker(), np.random.default_rng(0)
    return np.concatenate([make_a_hundred(rng) for _ in range(5000)])


def _weights(model: str, name: str) -> np.ndarray:
    path = huggingface_hub.hf_hub_download(model, "model.safetensors")
    with safetensors.safe_open(path, "numpy") as weights:
        return weights.get_tensor(name)


def _prose() -> list[str]:
    """Distinct lines of at least six words, in a random order."""
    files = Path(sysconfig.get_path("stdlib")).rglob("*.py")
    text = "\n".join(
        file.read_text("latin-1") for file in files if "site-packages" not in file.parts
    )
    lines = sorted(set(re.findall(r"(?:[A-Za-z]+[,.]? ){5,}[A-Za-z]+", text)))
    return np.random.default_rng(0).permutation(lines).tolist()


def _token_states(name: str, lines: list[str]) -> Iterator[np.ndarray]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name).requires_grad_(False)
    for start in range(0, len(lines), 64):
        batch = tokenizer(lines[start : start + 64], padding=True, return_tensors="pt")
        for states, mask in zip(model(**batch)[0], batch["attention_mask"], strict=True):
            yield states[mask > 0].numpy()


if __name__ == "__main__":
    makers = {make.__name__: make for make in (gpt2, bert, resnet18, minilm, roberta, digits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=makers, default=makers)
    arguments = parser.parse_args()
    for name in arguments.sets:
        np.savez(arguments.folder / f"{name}.npz", x_train=makers[name](arguments.folder))
