"""WRN-16-2 with SAM on your own images. The classes and the image shape come from the data.

Source: this project's defaults, so there is no published result.
Command: idsam train --config=custom --config.data.source=FOLDER_OR_FILE
"""

from ml_collections import ConfigDict

import idsam


def get_config() -> ConfigDict:
    config = idsam.default_config()
    config.data.max_image_size = 32  # A laptop can train on pictures of this size.
    config.batch_size = 16  # Small enough for a first folder of pictures.
    config.optimizer.learning_rate = 0.05
    # Flips would spoil digits and letters. Add --config.augment.flip for photographs.
    config.augment.crop_padding = 2
    return config
