"""Olshausen and Field's whitening filter."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from pauca._core.checks import require_finite, result_dtype
from pauca.images.checks import as_image

_CUTOFF = 0.4  # cycles a pixel


def whiten(image: ArrayLike) -> np.ndarray:
    """Flatten a photograph's spectrum, so that coarse shading does not outweigh edges.

    The gain at `f` cycles a pixel is `f * exp(-(f / 0.4)^4)`: it undoes the usual `1 / f` fall
    and removes the noisiest frequencies. The image is mirrored at its borders, where wrapping
    around would add false edges. Channels are filtered separately and scaled together.

    Returns
    -------
    array of the image's shape
        With mean 0 and variance 1, or all zeros for a flat image. It is in float32 if the image
        is, and otherwise in float64.
    """
    image = as_image(image)
    require_finite(image, "image")
    pixels = np.atleast_3d(image).astype(result_dtype(image))
    pixels -= pixels[0, 0].copy()  # a flat image becomes exactly zero, not rounding noise
    pixels /= max(pixels.max(), -pixels.min()) or 1
    down, across = (np.arange(n, dtype=pixels.dtype) / (2 * n) for n in image.shape[:2])
    squared = down[:, None] ** 2 + across**2
    spectrum = scipy.fft.dctn(pixels, axes=(0, 1), overwrite_x=True)
    spectrum *= (np.sqrt(squared) * np.exp(-((squared / _CUTOFF**2) ** 2)))[:, :, None]
    white = scipy.fft.idctn(spectrum, axes=(0, 1), overwrite_x=True)
    white /= white.std() or 1
    return white.reshape(image.shape)
