"""Olshausen and Field's (1997) whitening filter for natural images."""

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from pauca._core.checks import require_finite, result_dtype
from pauca.images.checks import as_image

# In cycles a pixel. Olshausen and Field used 200 cycles across a picture of 512 pixels.
_CUTOFF = 0.4


def whiten(image: ArrayLike) -> np.ndarray:
    """Flatten a photograph's spectrum, so that coarse shading does not outweigh edges.

    The gain at `f` cycles a pixel is `f * exp(-(f / 0.4)^4)`: it undoes the usual `1 / f` fall
    and removes the noisiest frequencies. The image is mirrored at its borders, where wrapping
    around would add false edges. Channels are filtered separately and scaled together.

    Parameters
    ----------
    image : array-like of shape (height, width) or (height, width, channels)
        The image, of any real dtype.

    Returns
    -------
    whitened : ndarray of the image's shape
        It has mean 0 and variance 1, or is all zeros for a flat image. It is in float32 if the
        image is, and otherwise in float64.

    References
    ----------
    Olshausen and Field (1997), "Sparse coding with an overcomplete basis set: a strategy employed
    by V1?"

    Examples
    --------
    >>> import numpy as np
    >>> from pauca import images
    >>> edge = np.tile([0, 0, 0, 0, 1, 1, 1, 1], (8, 1))
    >>> images.whiten(edge)[0].round(1)
    array([-0.5, -0.4, -1.2, -1.5,  1.5,  1.2,  0.4,  0.5])
    """
    image = as_image(image)
    require_finite(image, "image")
    pixels = np.atleast_3d(image).astype(result_dtype(image))
    pixels -= pixels[0, 0].copy()  # a flat image becomes exactly zero, not rounding noise
    pixels /= max(pixels.max(), -pixels.min()) or 1

    # The cosine transform is the Fourier transform of the mirrored image.
    down, across = (np.arange(n, dtype=pixels.dtype) / (2 * n) for n in image.shape[:2])
    squared_frequency = down[:, None] ** 2 + across**2
    gain = np.sqrt(squared_frequency) * np.exp(-((squared_frequency / _CUTOFF**2) ** 2))
    spectrum = scipy.fft.dctn(pixels, axes=(0, 1), overwrite_x=True)
    spectrum *= gain[:, :, None]

    whitened = scipy.fft.idctn(spectrum, axes=(0, 1), overwrite_x=True)
    whitened /= whitened.std() or 1
    return whitened.reshape(image.shape)
