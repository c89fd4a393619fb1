"""WRN-28-10 on CIFAR-10, with SAM.

Source: Fernandez Cruz (2021), section 4.1.2 and Table A.1, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/cifar10_wrn.py
Published: 98.50% test accuracy (the thesis's Table 2).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.source = "cifar10"
    config.num_epochs = 1800
    config.batch_size = 256
    config.precision = "auto"
    config.model.update(name="wrn", depth=28, width=10)
    config.optimizer.update(learning_rate=0.05, weight_decay=1e-3)
    config.sam.update(rho=0.05, m=32)
    config.augment.update(autoaugment="cifar10", flip=True, crop_padding=4, cutout=16)
    config.dropout.update(rule="thesis", baseline_drop_rate=0.3)
    config.eval.times = 100
    return config
