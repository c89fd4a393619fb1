"""The forms in which a decoder hands over a picture."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

Shape = tuple[int, int, int]
# Pillow holds 8-bit pictures. Deeper ones are (height, width, channels) arrays.
Picture = Image.Image | np.ndarray


class StoredPicture(NamedTuple):
    """A picture as its file holds it, not yet upright. Only `load` decodes it."""

    shape: Shape  # Without alpha.
    dtype: np.dtype
    load: Callable[[], Picture]
    orientation: int = 1
