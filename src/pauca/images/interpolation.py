"""A smooth first guess at missing pixels, by normalised convolution on an image pyramid.

The known pixels and their indicator are blurred alike, and the first is divided by the second
(Knutsson and Westin, 1993).
"""

import numpy as np
import scipy.ndimage

# A narrow blur, in pixels, so that a missing pixel takes after its nearest known neighbours.
_BLUR_SIGMA = 0.7
# This blur, in pixels, hides the blocks that enlarging a coarser level leaves.
_UPSAMPLING_SIGMA = 1
# A coarser level has this weight, so it matters only where known pixels have less. If they have
# more everywhere, no coarser level is needed.
_COARSE_WEIGHT = 0.05


def interpolate_missing(pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return (height, width, channels) pixels, with a local mean wherever `missing` is true.

    The mean is over a wider area where the known pixels are far off.
    """
    if missing.all():
        return np.zeros(pixels.shape)
    weighted = np.dstack([np.where(missing[..., None], 0, pixels), ~missing])
    sums = _pyramid_blur(weighted)
    return np.where(missing[..., None], sums[..., :-1] / sums[..., -1:], pixels)


def _pyramid_blur(weighted: np.ndarray) -> np.ndarray:
    """Blur weighted pixels, whose last channel is the weight, until every one has some weight."""
    height, width, _ = weighted.shape
    blurred = scipy.ndimage.gaussian_filter(weighted, _BLUR_SIGMA, axes=(0, 1))
    if blurred[..., -1].min() > _COARSE_WEIGHT or max(height, width) < 2:
        return blurred

    coarse = _pyramid_blur(blurred[::2, ::2])
    enlarged = coarse.repeat(2, axis=0).repeat(2, axis=1)[:height, :width]
    smoothed = scipy.ndimage.gaussian_filter(enlarged, _UPSAMPLING_SIGMA, axes=(0, 1))
    return blurred + _COARSE_WEIGHT * smoothed
