"""WRN-10-1 with SAM on 512 CIFAR-10 images, without augmentation, so that it overfits.

Source: this project. docs/study.md has the design and the result.
Command: experiments/p_prime/run
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.update(source="cifar10", train_size=512, validation_fraction=0.04)
    config.num_epochs = 70
    config.batch_size = 32
    config.model.update(name="wrn", depth=10, width=1)
    config.optimizer.learning_rate = 0.1
    config.sam.rho = 0.05
    config.dropout.baseline_drop_rate = 0.3
    config.eval.times = 1
    return config
