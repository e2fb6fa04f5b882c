"""What counts as an image, and which of its channels hold its colour."""

import numpy as np
from numpy.typing import ArrayLike

from pauca._core.checks import unmasked


def as_image(values: ArrayLike) -> np.ndarray:
    """Return a real array of shape (height, width) or (height, width, channels), in its dtype."""
    image = np.asarray(unmasked(values))
    if image.ndim not in (2, 3) or image.size == 0:
        raise ValueError(
            f"An image has shape (height, width) or (height, width, channels); got {image.shape}"
        )
    if image.dtype.kind not in "biuf":
        raise ValueError(f"An image holds real numbers; got dtype {image.dtype}")
    return image


def as_grey_or_rgb(values: ArrayLike) -> np.ndarray:
    """Return an image that is grey or RGB, with or without an alpha channel."""
    image = as_image(values)
    if image.ndim == 3 and image.shape[2] > 4:
        raise ValueError(
            f"The image has {image.shape[2]} channels on its last axis, but may have up to 4: "
            "grey or RGB, with or without alpha"
        )
    return image


def colour_channels(image: np.ndarray) -> np.ndarray:
    """Return a view without alpha, of shape (height, width, 1) or (height, width, 3)."""
    if image.ndim == 2:
        return image[..., None]
    return image[..., :1] if image.shape[2] < 3 else image[..., :3]


def distinct_channels(image: np.ndarray) -> np.ndarray:
    """Return the colour channels, or only the first if they are equal.

    Grey that was saved as RGB has the same noise in all three channels, so they count as one.
    """
    channels = colour_channels(image)
    is_grey = all((row == row[:, :1]).all() for row in channels)
    return channels[..., :1] if is_grey else channels
