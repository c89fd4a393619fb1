"""PyramidNet-272 (alpha 200, no ShakeDrop) on CIFAR-100, with SAM.

Source: Fernandez Cruz (2021), section 4.1.2 and Table A.1, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/cifar100_pyramidnet.py
Published: 88.41% test accuracy (the thesis's Table 2).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("cifar10_pyramidnet")
    config.data.source = "cifar100"
    config.sam.rho = 0.2
    return config
