"""A small WideResNet with SAM on 5,000 MNIST images, which need no download.

Source: this project. docs/benchmarks.md has the measured result.
Command: python -m idsam.main --config=configs/quickstart.py
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.source = "mnist5k"
    config.num_epochs = 8
    config.model.update(depth=10, width=1)
    config.sam.rho = 0.05
    config.dropout.rule = "thesis"
    config.eval.times = 4
    return config
