"""EnsNet on MNIST, with Adam and no SAM.

Source: Fernandez Cruz (2021), sections 4.1.1 and A.1, after Hirata and Takahashi (2020).
Command: python -m idsam.main --config=configs/mnist_ensnet.py
Published: 99.85% test accuracy at the baseline rate, 99.90% at p' = 0.47 (the thesis's Table 3).
This project has not run the recipe to its end.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.source = "mnist"
    config.num_epochs = 1300
    config.batch_size = 100
    config.precision = "auto"
    config.model.name = "ensnet"
    config.optimizer.update(name="adam", learning_rate=1e-3, schedule="constant")
    config.optimizer.update(weight_decay=0.0, clip_norm=0.0)
    config.sam.update(rho=0.0, m=100)
    config.augment.update(rotation=10.0, zoom=0.2, shift=0.08, shear=0.3)
    config.dropout.update(rule="thesis", baseline_drop_rate=0.35)
    config.eval.times = 100
    return config
