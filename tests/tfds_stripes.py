"""A tiny TFDS set that needs no download. Importing this registers it as `idsam_stripes`."""

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image

Y = np.arange(60) % 2
_BARS = np.broadcast_to(np.arange(8)[:, None, None] % 2 * 150, (8, 8, 3))
_NOISE = np.random.default_rng(0).integers(0, 100, (60, 8, 8, 3))
X = (np.stack([_BARS, _BARS.swapaxes(0, 1)])[Y] + _NOISE).astype(np.uint8)


class IdsamStripes(tfds.core.GeneratorBasedBuilder):
    """Like SVHN it has an extra split, and like ImageNet a test split without labels."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        label = tfds.features.ClassLabel(names=["flat", "upright"])
        features = {"image": tfds.features.Image(shape=(8, 8, 3)), "label": label}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, dl_manager):
        ranges = {"train": range(40), "extra": range(40, 50), "validation": range(50, 60)}
        splits = {name: self._generate_examples(rows, Y) for name, rows in ranges.items()}
        return splits | {"test": self._generate_examples(range(3), [-1] * 3)}

    def _generate_examples(self, rows, labels):
        for row in rows:
            yield row, {"image": Image.fromarray(X[row]), "label": labels[row]}
