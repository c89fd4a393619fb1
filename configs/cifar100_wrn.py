"""WRN-28-10 on CIFAR-100, with SAM.

Source: Fernandez Cruz (2021), section 4.1.2 and Table A.1, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/cifar100_wrn.py
Published: 87.30% test accuracy (the thesis's Table 2).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("cifar10_wrn")
    config.data.source = "cifar100"
    config.sam.rho = 0.1
    return config
