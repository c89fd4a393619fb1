"""PyramidNet-272 (alpha 200, no ShakeDrop) on CIFAR-10, with SAM.

Source: Fernandez Cruz (2021), section 4.1.2 and Table A.1, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/cifar10_pyramidnet.py
Published: 98.39% test accuracy (the thesis's Table 2).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.load_config("cifar10_wrn")
    config.num_epochs = 250
    config.model.update(name="pyramidnet", depth=272, alpha=200, bottleneck=True)
    config.optimizer.weight_decay = 5e-4
    config.dropout.baseline_drop_rate = 0.5
    return config
