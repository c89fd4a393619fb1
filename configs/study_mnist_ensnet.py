"""Does p' work? EnsNet at 1/16 of its widths overfits 500 MNIST images.

Source: this project. docs/study.md has the design and the results.
Command: studies/p_prime/run.sh
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("mnist_ensnet")
    config.data.update(train_size=500, validation_fraction=1 / 30)
    config.num_epochs = 40
    config.batch_size = 50
    config.model.update(scale=1 / 16, dense_units=128)
    config.optimizer.update(learning_rate=3e-3, schedule="cosine")
    config.augment.update(rotation=0.0, zoom=0.0, shift=0.0, shear=0.0)
    config.eval.update(times=1, max_examples=5000)
    return config
