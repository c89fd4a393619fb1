"""WRN-28-10 on SVHN with its extra split, with SAM.

Source: Fernandez Cruz (2021), section 4.1.3 and Table A.1, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/svhn_wrn.py
Published: 99.01% test accuracy (the thesis's Table 2).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("cifar10_wrn")
    config.data.update(source="svhn_cropped", extra_split="extra")
    config.num_epochs = 160
    config.optimizer.update(learning_rate=0.01, weight_decay=5e-4)
    config.sam.rho = 0.01
    # A mirrored digit is no digit.
    config.augment.update(autoaugment="svhn", flip=False, crop_padding=0)
    config.dropout.baseline_drop_rate = 0.5
    return config
