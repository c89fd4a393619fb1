"""ResNet-152 on ImageNet, with SAM.

Source: Fernandez Cruz (2021), sections 4.1.4 and A.2.2, after Foret et al. (2021).
Command: python -m idsam.main --config=configs/imagenet_resnet152.py
Published: 81.57% top-1 accuracy (the thesis's Table 2).
This project has not run the recipe to its end.

TFDS cannot download ImageNet. Put its two archives in TFDS's manual folder, or point
--config.data.source at a folder with `train` and `val` in it.
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.update(source="imagenet2012", image_size=224)
    config.num_epochs = 200
    config.batch_size = 4096
    config.precision = "auto"
    config.model.update(name="resnet", depth=152)
    config.optimizer.update(learning_rate=1.0, weight_decay=1e-4, label_smoothing=0.1)
    config.sam.update(rho=0.05, m=32)
    config.augment.update(random_resized_crop=True, flip=True)
    config.id.update(max_samples=100_000, repeats=3)
    config.dropout.update(rule="thesis", baseline_drop_rate=0.3)
    config.eval.times = 100
    return config
