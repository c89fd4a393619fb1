"""Does p' work? WRN-10-1 with SAM overfits 512 CIFAR-10 images.

Source: this project. docs/study.md has the design and the results.
Command: studies/p_prime/run.sh
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.update(source="cifar10", train_size=512, validation_fraction=0.04)
    config.num_epochs = 70
    config.model.update(depth=10, width=1)
    config.dropout.baseline_drop_rate = 0.3
    config.eval.update(times=1, max_examples=5000)
    return config
