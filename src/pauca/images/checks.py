"""What counts as an image."""

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import unmasked


def as_image(values: ArrayLike) -> np.ndarray:
    image = np.asarray(unmasked(values))
    if image.ndim not in (2, 3) or image.size == 0:
        raise ValueError(
            f"An image has shape (height, width) or (height, width, channels); got {image.shape}"
        )
    if image.dtype.kind not in "biuf":
        raise ValueError(f"An image holds real numbers; got dtype {image.dtype}")
    return image
