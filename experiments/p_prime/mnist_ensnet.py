"""EnsNet at 1/16 of its widths on 500 MNIST images, without augmentation, so that it overfits.

Source: this project. docs/study.md has the design and the result.
Command: experiments/p_prime/run
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("mnist_ensnet_small")
    config.data.update(train_size=500, validation_fraction=1 / 30)
    config.num_epochs = 40
    config.batch_size = 50
    config.eval.times = 1
    return config
